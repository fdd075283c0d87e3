#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace memprof::symbols {

// `end` is one past the last byte. A range that does not end after its start is empty.
struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// Says which of many ranges holds an address. Where ranges overlap, the later in the list wins.
class RangeIndex {
 public:
  RangeIndex() = default;
  explicit RangeIndex(std::span<const AddressRange> ranges);

  // A position in the list.
  std::optional<std::uint32_t> find(std::uint64_t address) const;

 private:
  static constexpr std::uint32_t kGap = UINT32_MAX;

  void start_run(std::uint64_t address, std::uint32_t owner);

  // The address space cut into runs, each of which ends where the next starts.
  std::vector<std::uint64_t> run_starts_;
  std::vector<std::uint32_t> run_owners_;  // a position, or kGap
};

}  // namespace memprof::symbols
