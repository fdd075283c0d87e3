#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/capture/targets.h"
#include "memprof/host/perf_syscalls.h"

namespace memprof::capture {

struct EventDescriptor {
  int fd = -1;
  std::uint64_t id = 0;
  std::size_t event = 0;  // its index in the plan
  std::uint32_t cpu = 0;
  bool tracks = false;  // reports tasks and mappings
  bool traces = false;  // writes to an AUX ring
  bool leads = false;   // is no member of a group, so it is the one to enable and disable
};

// A plan's events, open on each of their CPUs for each site. An inherited event cannot be mapped
// unless it is bound to a CPU, hence one descriptor for each.
class OpenEvents {
 public:
  // Throws Error if the kernel refuses. `kernel` and `machine` must outlive this object.
  OpenEvents(host::PerfSyscalls& kernel, const backend::Machine& machine, backend::EventPlan plan,
             const Targets& targets);

  // As opened, with a note added for each thing that had to change.
  const backend::EventPlan& plan() const { return plan_; }
  std::span<const EventDescriptor> descriptors() const { return descriptors_; }

  // These leave alone the events that an exec enables.
  void enable_tracking() { enable(true); }
  void enable_sampling() { enable(false); }
  // Also makes the hardware hand over what it has buffered.
  void disable();

  // Records that found no room in their ring, if the kernel keeps such a count, or else zero.
  std::uint64_t read_lost() const;

 private:
  void open_with_or_without_ticks(const Targets& targets);
  void open_targets(const Targets& targets);
  void open_site(const EventSite& site);
  int open_event(std::size_t event, const EventSite& site, std::uint32_t cpu, int group_fd);
  void enable(bool trackers);
  void close_all();

  host::PerfSyscalls& kernel_;
  const backend::Machine& machine_;
  backend::EventPlan plan_;
  std::vector<bool> accepted_;  // by event: the kernel has opened it as it now stands
  std::vector<host::EventFd> fds_;
  std::vector<EventDescriptor> descriptors_;
};

}  // namespace memprof::capture
