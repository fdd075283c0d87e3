#pragma once

#include <cstdint>
#include <optional>

#include "memprof/runahead/calibration.h"

namespace memprof::runahead {

// Subtracting a hit takes away its own latency too, so this is added back.
inline constexpr std::uint32_t kL1Cycles = 4;

// In cycles, without the cost of reading the clock.
struct LoadTime {
  std::uint32_t translation = 0;  // A miss in the TLB, which says nothing about the line.
  std::uint32_t line = 0;
};

// The line that is prefetched to fill the TLB: in the same page, but too far off to bring this one
// with it, and at no distance that a prefetcher could learn.
std::uint64_t companion_of(std::uint64_t address);

// Each is empty if the load faulted.
std::optional<LoadTime> time_first_load(std::uint64_t address, Clock clock);
// For a line whose page was touched a moment ago.
std::optional<std::uint32_t> time_line(std::uint64_t address, Clock clock);

// TimedLevel::kNone if the load took too long to have been only a load.
TimedLevel level_of(const Thresholds& thresholds, std::uint32_t cycles);

}  // namespace memprof::runahead
