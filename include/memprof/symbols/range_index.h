#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/base/address_range.h"

namespace memprof::symbols {

// Says which of many ranges holds an address. Where ranges overlap, the later in the list wins.
class RangeIndex {
 public:
  RangeIndex() = default;
  explicit RangeIndex(std::span<const AddressRange> ranges);

  // A position in the list.
  std::optional<std::uint32_t> find(std::uint64_t address) const;

 private:
  static constexpr std::uint32_t kGap = UINT32_MAX;

  // The address space cut into runs, each of which ends where the next starts.
  std::vector<std::uint64_t> run_starts_;
  std::vector<std::uint32_t> run_owners_;  // a position, or kGap
};

}  // namespace memprof::symbols
