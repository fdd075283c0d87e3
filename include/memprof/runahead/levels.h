#pragma once

#include <cstdint>

#include "memprof/abi/data_source.h"

namespace memprof::runahead {

// Where a load's time says that its line was.
enum class TimedLevel : std::uint8_t {
  kNone,            // A store, or a load that was not timed.
  kL1OrL2,          // The signal disturbs L1, so the two are never told apart.
  kL2OrL3,          // Slower than most L2 hits, on a machine where the two overlap.
  kL3,              //
  kL3OrRam,         // Likewise.
  kRam,             //
  kOtherCoreOrRam,  // A miss on a line that another core is writing.
  kStreaming,       // Prefetched, so its time says nothing of where it lives. No latency either.
};

enum class Tlb : std::uint8_t { kUnknown, kHit, kMiss };

// A sample's data_src. `op` is abi::kOpLoad, abi::kOpStore or both. perf groups by the `lvl` flags
// alone, so each level has its own.
constexpr std::uint64_t data_source_word(std::uint8_t op, TimedLevel level, bool locked,
                                         Tlb tlb = Tlb::kUnknown) {
  abi::DataSource source{.op = op, .lock = locked ? abi::kLockLocked : std::uint8_t{0}};
  if (tlb != Tlb::kUnknown) {
    source.dtlb =
        tlb == Tlb::kHit ? abi::kTlbHit | abi::kTlbL1 | abi::kTlbL2 : abi::kTlbMiss | abi::kTlbL2;
  }
  const auto hit = [&](int places, std::uint8_t number = abi::kLvlNumUnknown) {
    source.lvl = static_cast<std::uint16_t>(abi::kLvlHit | places);
    source.lvl_num = number;
  };
  switch (level) {
    case TimedLevel::kNone:
      break;
    case TimedLevel::kL1OrL2:
      hit(abi::kLvlL1 | abi::kLvlL2);
      break;
    case TimedLevel::kL2OrL3:
      hit(abi::kLvlL2 | abi::kLvlL3);
      break;
    case TimedLevel::kL3:
      hit(abi::kLvlL3, abi::kLvlNumL3);
      break;
    case TimedLevel::kL3OrRam:
      hit(abi::kLvlL3 | abi::kLvlLocalRam);
      break;
    case TimedLevel::kRam:
      hit(abi::kLvlLocalRam, abi::kLvlNumRam);
      break;
    case TimedLevel::kStreaming:
      source.lvl = 0;
      source.pattern = abi::kPatternStreaming;
      break;
    case TimedLevel::kOtherCoreOrRam:
      hit(abi::kLvlLocalRam | abi::kLvlRemoteCache1);
      source.pattern = abi::kPatternShared;
      break;
  }
  return source.pack();
}

}  // namespace memprof::runahead
