#pragma once

#include <poll.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "memprof/capture/cpu_ring.h"
#include "memprof/capture/open_events.h"
#include "memprof/capture/record_stream.h"
#include "memprof/capture/running_tasks.h"
#include "memprof/capture/targets.h"

namespace memprof::capture {

// The records that come from the kernel: a plan's open events, and their rings.
class KernelSource {
 public:
  // Throws Error. `kernel` and `machine` must outlive this object.
  KernelSource(host::PerfSyscalls& kernel, const backend::Machine& machine, backend::EventPlan plan,
               const Targets& targets, const RingRequest& rings);

  OpenEvents& events() { return events_; }
  const MappedRings& rings() const { return mapped_; }
  // For the records that the recorder makes up.
  const RecordOrigin& origin() const { return origin_; }

  // Nothing if there is no trace, or the kernel does not say.
  const std::optional<abi::TimeConversion>& trace_clock() const { return trace_clock_; }
  // Appends what a reader needs to decode the trace, if there is one, and notes what is missing.
  void describe_trace(ByteBuffer& out, std::vector<std::string>& notes) const;

  // One entry for each ring, and then what poll made of those entries.
  std::vector<pollfd> wake_fds() const;
  void note_hang_ups(std::span<const pollfd> polled);
  bool all_hung_up() const;

  using VisitTrace = std::function<void(const abi::AuxtraceRecord&, RingBytes)>;
  void drain(const CpuRing::VisitRecord& visit, const VisitTrace& visit_trace);
  void restart_stopped_traces();
  // For after the last drain: appends a record of the losses that `stream` has not been told of.
  void describe_final_losses(const RecordStream& stream, ByteBuffer& out) const;

 private:
  OpenEvents events_;
  MappedRings mapped_;
  RecordOrigin origin_;
  std::optional<abi::TimeConversion> trace_clock_;
  std::uint32_t traced_tid_ = abi::kAbsent;
};

}  // namespace memprof::capture
