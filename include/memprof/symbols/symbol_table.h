#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::symbols {

struct Symbol {
  std::uint32_t index = 0;  // dense within its table, and the same on every run
  std::string_view name;    // untrusted and still mangled; lives as long as the table
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

// Named address ranges. Immutable, so threads may share it.
class SymbolTable {
 public:
  struct Entry {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::uint64_t name_offset = 0;  // of NUL-terminated text in `names`
  };

  SymbolTable() = default;
  // Where entries overlap, the later one wins.
  SymbolTable(std::vector<Entry> entries, std::shared_ptr<const std::string> names);

  // The index of the symbol that covers `address`. This touches no name.
  std::optional<std::uint32_t> index_at(std::uint64_t address) const;
  std::optional<Symbol> find(std::uint64_t address) const;
  Symbol operator[](std::uint32_t index) const;
  std::uint32_t size() const { return static_cast<std::uint32_t>(entries_.size()); }

 private:
  static constexpr std::uint32_t kGap = UINT32_MAX;

  std::vector<Entry> entries_;
  std::shared_ptr<const std::string> names_;
  // The address space cut into runs: run i starts at run_starts_[i] and ends where the next starts.
  std::vector<std::uint64_t> run_starts_;
  std::vector<std::uint32_t> run_owners_;  // an index, or kGap
};

}  // namespace memprof::symbols
