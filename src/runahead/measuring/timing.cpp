#include "runahead/measuring/timing.h"

#include <algorithm>

#include "memprof/runahead/guarded.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {
namespace {

Guarded time_load(std::uint64_t address, Clock clock) {
  return clock == Clock::kCoarse ? memprof_average_load(address) : memprof_time_load(address);
}

Guarded time_prefetch(std::uint64_t address, Clock clock) {
  return clock == Clock::kCoarse ? memprof_average_prefetch(address)
                                 : memprof_time_prefetch(address);
}

// The cost of the clock changes with the core's speed and its sibling's work, so it is taken on the
// spot. The line is our own, since another core may be taking the program's away.
std::uint64_t time_hit(Clock clock) {
  const char own = 0;
  const auto address = reinterpret_cast<std::uint64_t>(&own);
  const std::uint64_t first = time_load(address, clock).value;
  return std::min(first, time_load(address, clock).value);
}

std::uint32_t beyond(std::uint64_t cycles, std::uint64_t baseline) {
  return static_cast<std::uint32_t>(cycles - std::min(cycles, baseline));
}

}  // namespace

std::uint64_t companion_of(std::uint64_t address) {
  const std::uint64_t distance = kPageBytes / 4 + kLineBytes * slot_of(address / kLineBytes, 32);
  return address - address % kPageBytes + (address + distance) % kPageBytes;
}

std::optional<LoadTime> time_first_load(std::uint64_t address, Clock clock) {
  const std::uint64_t walk = time_prefetch(companion_of(address), clock).value;
  const std::uint64_t hit = time_hit(clock);
  const Guarded load = time_load(address, clock);
  if (!load.ok) {
    return std::nullopt;
  }
  return LoadTime{.translation = beyond(walk, hit), .line = beyond(load.value, hit) + kL1Cycles};
}

std::optional<std::uint32_t> time_line(std::uint64_t address, Clock clock) {
  const std::uint64_t hit = time_hit(clock);
  const Guarded load = time_load(address, clock);
  return load.ok ? std::optional(beyond(load.value, hit) + kL1Cycles) : std::nullopt;
}

TimedLevel level_of(const Thresholds& thresholds, std::uint32_t cycles) {
  return cycles <= thresholds.l2          ? TimedLevel::kL1OrL2
         : cycles <= thresholds.l2_or_l3  ? TimedLevel::kL2OrL3
         : cycles <= thresholds.l3        ? TimedLevel::kL3
         : cycles <= thresholds.l3_or_ram ? TimedLevel::kL3OrRam
         : cycles <= thresholds.ram       ? TimedLevel::kRam
                                          : TimedLevel::kNone;
}

}  // namespace memprof::runahead
