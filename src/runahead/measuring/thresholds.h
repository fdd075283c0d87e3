#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include "memprof/runahead/calibration.h"

namespace memprof::runahead {

// The times of loads that were arranged to come from each level, each in ascending order.
struct LevelSamples {
  std::span<const std::uint32_t> l2;
  std::span<const std::uint32_t> l3;
  std::span<const std::uint32_t> ram;
};

// The time that `percent` of the loads did not exceed.
inline std::uint32_t percentile(std::span<const std::uint32_t> times, unsigned percent) {
  return times[(times.size() - 1) * percent / 100];
}

template <typename Trial, typename Part>
std::uint32_t median_of(const std::vector<Trial>& trials, Part part) {
  std::vector<std::uint32_t> values;
  std::ranges::transform(trials, std::back_inserter(values), part);
  std::ranges::sort(values);
  return percentile(values, 50);
}

// From the times of waits of every length up to a few hundred cycles, in ascending order.
Clock classify_clock(std::span<const std::uint32_t> intervals);

// Empty if even L2 and RAM cannot be told apart.
std::optional<Thresholds> choose_thresholds(const LevelSamples& times);

// Whether a typical load from L2, and one from RAM, would each get its own level, and nothing that
// could be RAM would pass for a hit. A trial that was interrupted or slowed fails this.
bool is_sound(const LevelCycles& trial);

// From the sound trials if there are any, and of those the half whose levels overlap least: noise
// only ever blurs them. There must be a trial.
LevelCycles combine_trials(std::span<const LevelCycles> trials);

}  // namespace memprof::runahead
