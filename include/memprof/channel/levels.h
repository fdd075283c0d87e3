#pragma once

#include <cstdint>

#include "memprof/abi/data_source.h"

namespace memprof::channel {

// What the timing of a load can say of where its data was.
enum class Level : std::uint8_t {
  kNone,  // a store, or a load that was not timed
  kL1OrL2,
  kL2OrL3,
  kL3,
  kL3OrRam,
  kRam,
  kOtherCoreOrRam,  // a line that other threads write
  kStreaming,       // part of a scan, which the prefetcher hides: it has no level
};

enum class Tlb : std::uint8_t { kUnknown, kHit, kMiss };

// A sample's data_src. `op` is abi::kOpLoad, abi::kOpStore or both. perf groups by the `lvl` flags
// alone, so each level has its own.
constexpr std::uint64_t data_source_word(std::uint8_t op, Level level, bool locked,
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
    case Level::kNone:
      break;
    case Level::kL1OrL2:
      hit(abi::kLvlL1 | abi::kLvlL2);
      break;
    case Level::kL2OrL3:
      hit(abi::kLvlL2 | abi::kLvlL3);
      break;
    case Level::kL3:
      hit(abi::kLvlL3, abi::kLvlNumL3);
      break;
    case Level::kL3OrRam:
      hit(abi::kLvlL3 | abi::kLvlLocalRam);
      break;
    case Level::kRam:
      hit(abi::kLvlLocalRam, abi::kLvlNumRam);
      break;
    case Level::kStreaming:
      source.lvl = 0;
      source.pattern = abi::kPatternStreaming;
      break;
    case Level::kOtherCoreOrRam:
      hit(abi::kLvlLocalRam | abi::kLvlRemoteCache1);
      source.pattern = abi::kPatternShared;
      break;
  }
  return source.pack();
}

}  // namespace memprof::channel
