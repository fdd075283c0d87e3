#pragma once

#include <cstdint>

#include "memprof/abi/record.h"
#include "memprof/perfdata/notes.h"

namespace memprof::capture {

// What went into a recording, and what did not.
struct RecordingTotals {
  std::uint64_t samples = 0;     // in the file, without the clock ticks beside hardware's samples
  std::uint64_t not_memory = 0;  // of those, operations that hardware sampled and are no access
  perfdata::CaptureCounts counts;
  std::uint64_t other_mode = 0;  // left out for their privilege level

  std::uint64_t lost = 0;  // records that found their ring full
  // Samples that the processor or the kernel gave up, with room in the ring.
  std::uint64_t dropped = 0;
  std::uint64_t throttles = 0;

  std::uint64_t trace_bytes = 0;
  std::uint64_t trace_truncations = 0;
  std::uint64_t trace_collisions = 0;

  // Ignores a record that tells of no loss.
  void count_losses(abi::RecordView record);
};

}  // namespace memprof::capture
