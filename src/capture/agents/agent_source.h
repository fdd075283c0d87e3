#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agents/agent_records.h"
#include "agents/calibration.h"
#include "agents/timer_fallback.h"
#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/capture/ring_sizes.h"
#include "memprof/channel/shared_segment.h"
#include "memprof/host/child_process.h"
#include "sample_source.h"

namespace memprof::capture {

// The records that come from the agents in a launched command and its descendants. It is made
// before the command, whose environment must lead to it.
class AgentSource final : public SampleSource {
 public:
  // `plan` has an agent, and the probe backend's has a `calibration`. Throws Error.
  AgentSource(const backend::Machine& machine, const backend::EventPlan& plan,
              const std::optional<ProbeCalibration>& calibration, const RingRequest& rings);

  // The agent goes before whatever memprof's own environment preloads.
  host::ChildProcess::Variables variables() const;

  // For the probe, once there is a command. The references must outlive this object.
  void fall_back_on(host::PerfSyscalls& kernel, const backend::Machine& machine,
                    backend::PlannedEvent timer, pid_t command);

  void describe(SourceDescription& description, std::vector<std::string>& notes) override;
  void set_sampling(bool sampling) override;
  std::vector<pollfd> wake_fds() const override;
  // It takes in what woke it, and lets the round go on: an agent may be held up between stamping a
  // record and sending it, so brief rounds would leave records out of order.
  bool note_polled(std::span<const pollfd> polled) override;
  // Gives records of the plan's events, and notes. It leaves the heap's rings alone.
  void drain(const SourceVisitor& visitor) override;
  void add_unannounced(Descendants& descendants, bool is_last_drain) override;
  void add_totals(RecordingTotals& totals) const override;

 private:
  std::uint64_t ring_bytes() const {
    return segment_.rings(channel::Pool::kRecords)[0].data.size();
  }
  void drain_ring(const channel::RingView& ring);
  void refine_calibration();
  void report_losses();

  std::string agent_path_;
  bool probe_;
  std::optional<ProbeCalibration> calibration_;
  std::uint64_t started_at_;
  std::uint64_t refined_at_ = started_at_;
  MappedFiles files_;
  channel::SharedSegment segment_;
  std::optional<TimerFallback> fallback_;
  AgentRecords records_;
  RingRequest ring_request_;
  std::size_t unsampled_announced_ = 0;
  std::uint64_t lost_reported_ = 0;
  ByteBuffer translated_;
};

}  // namespace memprof::capture
