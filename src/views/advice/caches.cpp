#include "caches.h"

#include <algorithm>
#include <string_view>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"

namespace memprof::advice {
namespace {

constexpr std::uint64_t kUsualOwnBytes = 1 << 20;
constexpr std::uint64_t kUsualLastLevelBytes = 32 << 20;
constexpr double kUsualLastLevelCost = 0.2;
// The rest goes to other data and to other cores.
constexpr double kShareOfLastLevel = 0.5;

// sysfs writes every size in KiB, as "32768K".
std::uint64_t bytes_of_level(const perfdata::Features& features, std::uint32_t level) {
  const auto cache = std::ranges::find(features.caches, level, &perfdata::Cache::level);
  const std::string_view size = cache != features.caches.end() ? cache->size : std::string_view();
  return parse_unsigned(size.substr(0, size.find('K'))).value_or(0) * 1024;
}

}  // namespace

Caches::Caches(const access::Profile& profile)
    : own_bytes_(bytes_of_level(profile.recording().features(), 2)),
      last_level_bytes_(bytes_of_level(profile.recording().features(), 3)),
      last_level_cost_(kUsualLastLevelCost) {
  own_bytes_ = own_bytes_ != 0 ? own_bytes_ : kUsualOwnBytes;
  last_level_bytes_ = last_level_bytes_ != 0 ? last_level_bytes_ : kUsualLastLevelBytes;
  if (const auto times = profile.level_times(); times && times->l3_median < times->ram_median) {
    last_level_cost_ = ratio_of(times->l3_median, times->ram_median);
  }
}

// A last level that is larger than usual is shared by many cores, and is slow too.
bool Caches::are_outgrown_by(std::uint64_t bytes) const {
  return bytes > std::min(last_level_bytes_, kUsualLastLevelBytes);
}

double Caches::room_in_last_level(const access::WaitSum& wait, double bytes) const {
  const auto wait_for = [&](access::Cause cause) {
    return static_cast<double>(wait.causes.at(static_cast<std::size_t>(cause)));
  };
  // A hit is brief, so to have no tick on one does not show that there are none.
  const double hits = (wait_for(access::Cause::kL3) + ratio_of(wait.wait_ns, wait.waiting_ticks)) /
                      last_level_cost_;
  const double misses = wait_for(access::Cause::kRam);
  const double most = kShareOfLastLevel * static_cast<double>(last_level_bytes_);
  return misses == 0 ? most : std::min(bytes * hits / (hits + misses), most);
}

double Caches::cost_of_random_access(double bytes, double room_in_last_level,
                                     double share_of_own) const {
  const double in_own = std::min(share_of_own * static_cast<double>(own_bytes_) / bytes, 1.0);
  const double cached = std::clamp(room_in_last_level / bytes, in_own, 1.0);
  return (cached - in_own) * last_level_cost_ + 1 - cached;
}

}  // namespace memprof::advice
