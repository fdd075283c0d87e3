#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/symbols/range_index.h"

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
  std::optional<std::uint32_t> index_at(std::uint64_t address) const {
    return index_.find(address);
  }
  std::optional<Symbol> find(std::uint64_t address) const;
  Symbol operator[](std::uint32_t index) const;
  const Entry& entry(std::uint32_t index) const { return entries_[index]; }
  std::uint32_t size() const { return static_cast<std::uint32_t>(entries_.size()); }

 private:
  std::vector<Entry> entries_;
  std::shared_ptr<const std::string> names_;
  RangeIndex index_;
};

}  // namespace memprof::symbols
