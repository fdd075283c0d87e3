#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/capture/agent_records.h"
#include "memprof/capture/calibration.h"
#include "memprof/capture/ring_reader.h"
#include "memprof/capture/ring_sizes.h"
#include "memprof/channel/shared_segment.h"
#include "memprof/host/child_process.h"

namespace memprof::capture {

// The records that come from the agents in a launched command and its descendants. It is made
// before the command, whose environment must lead to it.
class AgentSource {
 public:
  // `plan` has an agent, and the probe backend's has a `calibration`. Throws Error.
  AgentSource(const backend::Machine& machine, const backend::EventPlan& plan,
              const std::optional<Calibration>& calibration, const RingRequest& rings);

  // The agent goes before whatever memprof's own environment preloads.
  host::ChildProcess::Variables variables() const;

  void set_sampling(bool sampling) { segment_.set_sampling(sampling); }
  // Visits what the agents have sent, as records of the plan's events and as notes. It leaves the
  // heap's rings alone.
  void drain(const std::function<void(abi::RecordView)>& visit);

  channel::SharedSegment& segment() { return segment_; }
  const std::optional<Calibration>& calibration() const { return calibration_; }
  const AgentTotals& totals() const { return records_.totals(); }
  std::uint64_t ring_bytes() const {
    return segment_.rings(channel::Pool::kRecords)[0].data.size();
  }
  // Each size that was asked for and changed.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void drain_ring(const channel::RingView& ring);
  void refine_calibration();
  void report_losses();

  std::string agent_path_;
  bool probe_;
  std::optional<Calibration> calibration_;
  std::uint64_t started_at_;
  std::uint64_t refined_at_ = started_at_;
  channel::SharedSegment segment_;
  AgentRecords records_;
  std::vector<std::string> notes_;
  std::uint64_t lost_reported_ = 0;
  ByteBuffer translated_;
};

}  // namespace memprof::capture
