#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/abi/trace_records.h"
#include "memprof/capture/kept_binaries.h"
#include "memprof/perfdata/features.h"
#include "memprof/perfdata/notes.h"

namespace memprof::capture {

// What the enrichers have learnt in one round.
struct RoundNotes {
  std::vector<perfdata::ThreadArea> thread_areas;
  std::vector<perfdata::StallEvidence> stalls;
  std::vector<perfdata::PageFacts> pages;
  std::optional<perfdata::CaptureCounts> counts;  // if they have changed
  std::optional<perfdata::HeapNotes> heap;
  std::uint64_t newest_heap_sample = 0;  // the latest time that the matcher has been asked about
  std::optional<std::vector<MappedBuild>> builds;  // for a live sink: all, if there are more
};

// Where a recording goes, such as a file. Calls come from one thread at a time, but not always from
// the same one. Any may throw Error, which ends the recording.
class RecordSink {
 public:
  virtual ~RecordSink() = default;

  // A *live* sink is read while it is written, and keeps only about this much of the past. The
  // recorder then holds nothing back for long. It also forgets the pages and heap objects that no
  // sample has hit for this long, and tells of them again at the next hit.
  virtual std::optional<std::uint64_t> live_span_ns() const { return std::nullopt; }

  virtual void begin(std::vector<perfdata::Event> events, perfdata::Features features,
                     perfdata::CaptureSettings settings) = 0;
  // Whole records, laid out as the events say, in any order.
  virtual void add_records(Bytes records) = 0;
  // Bytes from an AUX ring.
  virtual void add_trace(const abi::AuxtraceRecord& header, Bytes bytes) = 0;
  virtual void add_notes(const RoundNotes& notes) = 0;
  // With `is_ordered`, nothing still to come is older than the newest record before the last such
  // call, which is what perf's FINISHED_ROUND promises.
  virtual void end_round(bool is_ordered) = 0;
  virtual void finish() = 0;
};

}  // namespace memprof::capture
