#include "sampled_addresses.h"

#include <algorithm>
#include <map>
#include <utility>

#include "memprof/access/patterns.h"
#include "memprof/base/ratio.h"

namespace memprof::advice {
namespace {

constexpr std::size_t kMostTicks = 1024;
constexpr std::size_t kFewestTicks = 16;
constexpr double kClearMajority = 0.7;

// Fewer may be chance.
constexpr std::uint64_t kFewestRepeats = 4;

}  // namespace

void SampledAddresses::add(const access::Access& tick) {
  if (tick.addr != 0 && tick.origin != access::AddressOrigin::kBorrowed) {
    ticks_.emplace(tick.clock, tick.tid, tick.addr);
    keep_earliest();
  }
}

void SampledAddresses::merge(SampledAddresses& other) {
  ticks_.merge(other.ticks_);
  keep_earliest();
}

void SampledAddresses::keep_earliest() {
  while (ticks_.size() > kMostTicks) {
    ticks_.erase(std::prev(ticks_.end()));
  }
}

bool SampledAddresses::move_one_way() const {
  std::map<std::uint32_t, std::uint64_t> last;
  std::uint64_t up = 0;
  std::uint64_t down = 0;
  for (const auto& [time, thread, address] : ticks_) {
    if (const std::uint64_t before = std::exchange(last[thread], address); before != 0) {
      ++(address > before ? up : down);
    }
  }
  return ticks_.size() >= kFewestTicks && ratio_of(std::max(up, down), up + down) >= kClearMajority;
}

// Of n draws from L lines, about n * n / 2L repeat an earlier one. So repeats show that only a
// small part of a large object is in use.
std::uint64_t SampledAddresses::working_set(std::uint64_t allocated) const {
  if (ticks_.size() < kFewestTicks) {
    return allocated;
  }
  std::set<std::uint64_t> lines;
  for (const auto& [time, thread, address] : ticks_) {
    lines.insert(address / access::kFetchedLineBytes);
  }
  const std::uint64_t most =
      allocated != 0 ? allocated : (*lines.rbegin() - *lines.begin()) * access::kFetchedLineBytes;
  const std::uint64_t repeats = ticks_.size() - lines.size();
  return repeats < kFewestRepeats ? most
                                  : std::min(most, ticks_.size() * ticks_.size() / (2 * repeats) *
                                                       access::kFetchedLineBytes);
}

}  // namespace memprof::advice
