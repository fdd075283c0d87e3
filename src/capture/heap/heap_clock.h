#pragma once

#include <cstdint>
#include <optional>

#include "memprof/abi/trace_records.h"
#include "memprof/backend/event_plan.h"
#include "memprof/channel/layout.h"
#include "memprof/heap/matcher.h"
#include "memprof/host/host_paths.h"

namespace memprof::capture {

// The processor's counter costs an agent less than clock_gettime, and draws no samples into the
// vDSO. It serves wherever the samples' own clock is made from it.
channel::HeapClock choose_heap_clock(const host::HostPaths& paths, const backend::EventPlan& plan);

// Relates the heap log's stamps to the samples' clock: the trace's, or else CLOCK_MONOTONIC_RAW.
class HeapClockReader {
 public:
  HeapClockReader(const host::HostPaths& paths, const backend::EventPlan& plan,
                  std::optional<abi::TimeConversion> trace_clock);

  // A line through the present, which LogClock::time therefore is. It is exact for recent stamps.
  heap::LogClock read();

 private:
  heap::LogClock read_both_clocks() const;

  bool stamps_counter_;
  std::optional<abi::TimeConversion> trace_clock_;
  std::uint64_t namespace_offset_ns_;
  // The slope is measured from the older of these.
  heap::LogClock older_;
  heap::LogClock newer_;
};

}  // namespace memprof::capture
