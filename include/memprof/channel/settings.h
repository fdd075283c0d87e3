#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "memprof/abi/data_source.h"

namespace memprof::channel {

// What stamps a heap log's records. The recorder converts the stamps to the samples' clock.
enum class HeapClock : std::uint8_t { kMonotonicRaw, kArchitectedCounter };

// A runahead::LevelTicks.
using LevelWords = std::array<std::uint32_t, 8>;

// What the recorder asks of every agent. It never changes during a recording.
struct Settings {
  bool probe = false;
  bool heap = false;
  bool call_chains = false;
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  HeapClock heap_clock = HeapClock::kMonotonicRaw;
  std::uint64_t tick_period_ns = 0;  // of a thread's CPU time
  std::uint64_t ticks_per_burst = 1;
  std::array<std::byte, 128> calibration{};  // starts with a runahead::Calibration
  // What a child needs in its environment, each ending in a zero: the entry of LD_PRELOAD, and the
  // value of kAddressVariable.
  std::array<char, 4096> agent_path{};
  std::array<char, 128> address{};
};

}  // namespace memprof::channel
