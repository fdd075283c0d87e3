#pragma once

#include <cstdint>

#include "memprof/abi/data_source.h"
#include "memprof/runahead/calibration.h"

namespace memprof::channel {

// What stamps a heap log's records. The recorder converts the stamps to the samples' clock.
enum class HeapClock : std::uint8_t { kMonotonicRaw, kArchitectedCounter };

// What the recorder asks of every agent. It never changes during a recording.
struct Settings {
  bool probe = false;
  bool heap = false;
  bool all_allocations = false;  // with no budget
  bool call_chains = false;
  // The user chose the probe, so programs get it even where it is not certain to be harmless.
  bool insists = false;
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  HeapClock heap_clock = HeapClock::kMonotonicRaw;
  std::uint64_t tick_period_ns = 0;  // of a thread's CPU time
  std::uint64_t ticks_per_burst = 1;
  runahead::Calibration calibration;
};

}  // namespace memprof::channel
