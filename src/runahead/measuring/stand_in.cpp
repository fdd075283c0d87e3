#include "runahead/measuring/stand_in.h"

#include <algorithm>

#include "runahead/interpreter/bits.h"

namespace memprof::runahead {
namespace {

constexpr std::uint64_t kTimedHits = 128;
// Any page could be one that the program has never touched. No more fault before the clock shows
// it.
constexpr std::uint64_t kPagesBetweenClockReadings = 128;
constexpr std::uint64_t kTimeInClockTick = abi::ScanDetail::kTimeInClockTick;

}  // namespace

std::optional<StandIn> StandIn::of(const abi::ScanDetail& scan, bool uses_values,
                                   const Thresholds& thresholds) {
  constexpr std::uint32_t kCycle = abi::ScanDetail::kWorkInCycle;
  constexpr std::uint32_t kProduct = 3 * kCycle;
  // Work that takes longer than its instructions need to enter the core is a chain.
  const std::uint32_t chained =
      scan.work > scan.instructions + kCycle ? (scan.work + kProduct / 2) / kProduct : 0;
  const std::uint32_t others =
      scan.instructions - std::min<std::uint32_t>(scan.instructions, chained + ScanWork::kOwn);
  if (scan.work == 0 || chained > ScanWork::kMostChained || others > ScanWork::kMostOthers) {
    return std::nullopt;
  }
  const StandIn made({chained, others}, uses_values, thresholds);
  // Where indirect jumps are never predicted, it is far slower than the loop that it stands for.
  const std::uint64_t most_cycles = 3 * std::uint64_t{scan.work} / kCycle + 8;
  return made.hit_time_ <= most_cycles * kTimeInClockTick ? std::optional(made) : std::nullopt;
}

StandIn::StandIn(ScanWork work, bool uses_values, const Thresholds& thresholds)
    : uses_values_(uses_values), work_(work), slowest_line_cycles_(thresholds.l3_or_ram) {
  // The first run teaches the processor the loop.
  const auto time_hits = [&](std::uint64_t count) {
    const auto own = reinterpret_cast<std::uint64_t>(this);
    const std::uint64_t first = loop(own, 0, count, work).value;
    return std::min(first, loop(own, 0, count, work).value);
  };
  const std::uint64_t hits = time_hits(kTimedHits + 1);
  clock_cycles_ = std::min(time_hits(1), hits);
  hit_time_ = (hits - clock_cycles_) * kTimeInClockTick / kTimedHits;
}

std::uint64_t StandIn::time(std::uint64_t address, std::int64_t step, std::uint64_t lines,
                            ScanWork work) {
  const std::uint64_t at_once =
      kPagesBetweenClockReadings * kPageBytes / std::min(magnitude(step), kPageBytes);
  const std::uint64_t slowest = slowest_line_cycles_ + 2 * hit_time_ / kTimeInClockTick;
  std::uint64_t cycles = 0;
  for (std::uint64_t done = 0; done < lines && is_sound_; done += at_once) {
    const std::uint64_t count = std::min(at_once, lines - done);
    const Guarded taken =
        loop(address + done * static_cast<std::uint64_t>(step), step, count, work);
    cycles += taken.value - std::min(taken.value, clock_cycles_);
    // The first few loads overlap with none.
    is_sound_ = taken.ok && taken.value < (count + 8) * slowest;
  }
  return cycles * kTimeInClockTick / lines;
}

}  // namespace memprof::runahead
