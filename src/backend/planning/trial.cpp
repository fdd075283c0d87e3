#include "planning/trial.h"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

#include "causes.h"

namespace memprof::backend {
namespace {

class TrialEvents {
 public:
  explicit TrialEvents(host::PerfSyscalls& kernel) : kernel_(kernel) {}
  TrialEvents(const TrialEvents&) = delete;
  TrialEvents& operator=(const TrialEvents&) = delete;
  ~TrialEvents() {
    for (const int fd : fds_) {
      kernel_.close(fd);
    }
  }

  // Gives a positive errno, or zero.
  int open(const FailedOpen& call, std::optional<std::size_t> leader) {
    const int fd = kernel_.open(call.attr, call.pid, call.cpu, leader ? fds_[*leader] : -1);
    if (fd < 0) {
      return -fd;
    }
    fds_.push_back(fd);
    return 0;
  }

  int map_ring(std::size_t bytes) {
    const host::PerfSyscalls::Mapping ring = kernel_.map(fds_.front(), bytes, 0);
    if (ring.error == 0) {
      kernel_.unmap(ring.bytes);
    }
    return -ring.error;
  }

 private:
  host::PerfSyscalls& kernel_;
  std::vector<int> fds_;  // by index in the plan
};

}  // namespace

std::optional<Refusal> try_plan(const Machine& machine, const EventPlan& plan, Target target,
                                host::PerfSyscalls& kernel) {
  TrialEvents events(kernel);
  const std::size_t needed = plan.events.size() - (plan.has_ticks_beside_hardware() ? 1 : 0);
  for (const PlannedEvent& event : std::span(plan.events).first(needed)) {
    FailedOpen call{.event = event.name,
                    .attr = event.attr,
                    .pid = target == Target::kCpuWide ? -1 : 0,
                    .cpu = static_cast<int>(event.cpus.front())};
    // The recorder steps down as far as this, so only its refusal is final.
    call.attr.precise_ip = event.lowest_precise_ip & 3U;
    call.attr.enable_on_exec = false;
    call.error_number = events.open(call, event.leader);
    if (call.error_number != 0) {
      return explain_failed_open(machine, call);
    }
  }
  const auto page_size = static_cast<std::size_t>(::getpagesize());
  const std::size_t bytes = page_size + std::max<std::size_t>(page_size, kSmallestRingBytes);
  const int error_number = events.map_ring(bytes);
  return error_number == 0 ? std::nullopt
                           : std::optional(explain_failed_map(machine, bytes, error_number));
}

}  // namespace memprof::backend
