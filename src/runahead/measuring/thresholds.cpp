#include "runahead/measuring/thresholds.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace memprof::runahead {
namespace {

// A loaded memory system, or a line that many cores want, stays within this of an idle one. A page
// fault does not.
constexpr std::uint32_t kSlowestOverTypicalRam = 8;
constexpr std::uint32_t kLeastCoarseStep = 10;

struct Border {
  std::uint32_t faster;  // The longest time that is surely the faster level's.
  std::uint32_t either;
};

// Where the two overlap, times in the overlap are either's.
Border border_between(std::uint32_t slowest_of_faster, std::uint32_t fastest_of_slower,
                      std::uint32_t cut_percent) {
  if (slowest_of_faster >= fastest_of_slower) {
    return {std::max(fastest_of_slower, 1U) - 1, slowest_of_faster};
  }
  const std::uint32_t cut =
      slowest_of_faster + (fastest_of_slower - slowest_of_faster) * cut_percent / 100;
  return {cut, cut};
}

}  // namespace

Clock classify_clock(std::span<const std::uint32_t> intervals) {
  // The longest were interrupted.
  intervals = intervals.first(intervals.size() * 3 / 4);
  // A coarse clock leaves out most values, in a few wide gaps.
  std::uint32_t in_gaps = 0;
  for (std::size_t i = 1; i < intervals.size(); ++i) {
    const std::uint32_t gap = intervals[i] - intervals[i - 1];
    in_gaps += gap >= kLeastCoarseStep ? gap : 0;
  }
  return 2 * in_gaps > intervals.back() - intervals.front() ? Clock::kCoarse : Clock::kFine;
}

std::optional<Thresholds> choose_thresholds(const LevelSamples& times) {
  const std::uint32_t slowest_l2 = percentile(times.l2, 90);
  const std::uint32_t fastest_ram = percentile(times.ram, 5);
  if (fastest_ram < 2 * percentile(times.l2, 75)) {
    return std::nullopt;
  }
  Thresholds thresholds{.ram = kSlowestOverTypicalRam * percentile(times.ram, 50)};

  // A shared L3 loses some lines to its other users, and L2 keeps some that it was meant to lose.
  const auto* l3_begin = std::ranges::upper_bound(times.l3, percentile(times.l2, 75)).base();
  const auto* l3_end = std::ranges::lower_bound(times.l3, fastest_ram).base();
  const auto quarter = static_cast<std::ptrdiff_t>(times.l3.size() / 4);
  const bool like_l2 = percentile(times.l3, 50) <= slowest_l2 + percentile(times.l2, 50);
  if (l3_end - l3_begin < quarter && !like_l2) {
    // No L3 was seen, so whatever is between a hit and RAM may be either.
    thresholds.l2 = thresholds.l2_or_l3 = thresholds.l3 =
        border_between(slowest_l2, fastest_ram, 25).faster;
    thresholds.l3_or_ram = percentile(times.ram, 95);
    return thresholds;
  }
  const std::span<const std::uint32_t> l3(like_l2 ? times.l3.data() : l3_begin, l3_end);
  if (l3.empty()) {
    return std::nullopt;
  }
  const Border lower = border_between(slowest_l2, percentile(l3, 10), 60);
  const Border upper = border_between(percentile(l3, 90), fastest_ram, 60);
  thresholds.l2 = lower.faster;
  thresholds.l2_or_l3 = lower.either;
  thresholds.l3 = std::max(upper.faster, thresholds.l2_or_l3);
  thresholds.l3_or_ram = std::max(upper.either, thresholds.l3);
  return thresholds;
}

bool is_sound(const LevelCycles& trial) {
  const Thresholds& limits = trial.thresholds;
  return trial.l2_cycles < limits.l2 && 2 * limits.l2_or_l3 < trial.ram_cycles &&
         limits.l3 < trial.ram_cycles;
}

LevelCycles combine_trials(std::span<const LevelCycles> trials) {
  std::vector<LevelCycles> best;
  std::ranges::copy_if(trials, std::back_inserter(best), is_sound);
  if (best.empty()) {
    best.assign(trials.begin(), trials.end());
  }
  std::ranges::stable_sort(best, {}, [](const LevelCycles& trial) {
    const Thresholds& limits = trial.thresholds;
    return limits.l2_or_l3 - limits.l2 + limits.l3_or_ram - limits.l3;
  });
  best.resize((best.size() + 1) / 2);
  // Each trial's limits ascend, so their medians do too.
  const auto limit = [&](std::uint32_t Thresholds::* level) {
    return median_of(best, [&](const LevelCycles& trial) { return trial.thresholds.*level; });
  };
  return {{limit(&Thresholds::l2), limit(&Thresholds::l2_or_l3), limit(&Thresholds::l3),
           limit(&Thresholds::l3_or_ram), limit(&Thresholds::ram)},
          median_of(best, &LevelCycles::l2_cycles),
          median_of(best, &LevelCycles::l3_cycles),
          median_of(best, &LevelCycles::ram_cycles)};
}

}  // namespace memprof::runahead
