#pragma once

#include <cstdint>
#include <vector>

#include "memprof/capture/kept_binaries.h"
#include "memprof/capture/ring_sizes.h"
#include "memprof/perfdata/losses.h"
#include "memprof/perfdata/notes.h"

namespace memprof::capture {

// What went into a recording, and what did not.
struct RecordingTotals {
  std::uint64_t samples = 0;     // in the file, without the clock ticks beside hardware's samples
  std::uint64_t not_memory = 0;  // of those, operations that hardware sampled and are no access
  std::uint64_t trace_bytes = 0;
  perfdata::Losses losses;
  perfdata::CaptureCounts counts;
  perfdata::HeapSummary heap;
  std::vector<MappedBuild> builds;

  perfdata::ProbeNotes agent_notes;
  std::uint64_t programs_with_agent = 0;

  RingSizes ring_sizes;
  bool rings_shrunk = false;  // the kernel would lock no more
  // The kernel closed the events of a target that ran on, as it does at the exec of a setuid file.
  bool was_cut_off = false;
  bool never_sampled = false;  // the recording ended before its delay had passed
};

}  // namespace memprof::capture
