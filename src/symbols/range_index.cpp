#include "memprof/symbols/range_index.h"

#include <algorithm>
#include <numeric>
#include <queue>

namespace memprof::symbols {

// Sweeps upwards through the addresses, with the ranges that have started in a heap by position.
RangeIndex::RangeIndex(std::span<const AddressRange> ranges) {
  std::vector<std::uint32_t> by_start(ranges.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  if (!std::ranges::is_sorted(ranges, {}, &AddressRange::start)) {
    std::ranges::sort(by_start, {}, [&](std::uint32_t i) { return ranges[i].start; });
  }

  std::priority_queue<std::uint32_t> started;
  auto next = by_start.begin();
  while (next != by_start.end() || !started.empty()) {
    std::uint64_t address = started.empty() ? UINT64_MAX : ranges[started.top()].end;
    if (next != by_start.end()) {
      address = std::min(address, ranges[*next].start);
    }
    for (; next != by_start.end() && ranges[*next].start == address; ++next) {
      started.push(*next);
    }
    while (!started.empty() && ranges[started.top()].end <= address) {
      started.pop();
    }
    const std::uint32_t owner = started.empty() ? kGap : started.top();
    if (run_owners_.empty() || run_owners_.back() != owner) {
      run_starts_.push_back(address);
      run_owners_.push_back(owner);
    }
  }
}

std::optional<std::uint32_t> RangeIndex::find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(run_starts_, address) - run_starts_.begin();
  const std::uint32_t owner = after == 0 ? kGap : run_owners_[static_cast<std::size_t>(after - 1)];
  return owner == kGap ? std::nullopt : std::optional(owner);
}

}  // namespace memprof::symbols
