#pragma once

#include <string>
#include <vector>

#include "kernel/cpu_ring.h"
#include "kernel/open_events.h"
#include "kernel/running_tasks.h"
#include "sample_source.h"

namespace memprof::capture {

// The records that come from the kernel: a plan's open events, and their rings.
class KernelSource final : public SampleSource {
 public:
  // Throws Error. `kernel`, `machine` and `targets` must outlive this object.
  KernelSource(host::PerfSyscalls& kernel, const backend::Machine& machine, backend::EventPlan plan,
               const Targets& targets, const RingRequest& rings);

  // As it was opened.
  const backend::EventPlan& plan() const { return events_.plan(); }

  void describe(SourceDescription& description, std::vector<std::string>& notes) override;
  void start(const SourceVisitor& visitor, std::vector<std::string>& notes) override;
  void set_sampling(bool sampling) override;
  std::vector<pollfd> wake_fds() const override;
  bool note_polled(std::span<const pollfd> polled) override;
  bool has_hung_up() const override;
  void flush_traces() override;
  void drain(const SourceVisitor& visitor) override;
  void report_last_losses(const perfdata::Losses& counted, std::uint64_t newest_time,
                          const SourceVisitor& visitor) override;
  void add_totals(RecordingTotals& totals) const override;

 private:
  host::HostPaths paths_;
  const Targets& targets_;
  OpenEvents events_;
  MappedRings mapped_;
  RecordOrigin origin_;  // for the records that it makes up
  std::uint32_t traced_tid_ = abi::kAbsent;
  bool is_sampling_ = false;
};

}  // namespace memprof::capture
