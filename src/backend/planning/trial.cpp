#include "planning/trial.h"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

#include "causes.h"

namespace memprof::backend {

std::optional<Refusal> try_plan(const Machine& machine, const EventPlan& plan, Target target,
                                host::PerfSyscalls& kernel) {
  std::vector<host::EventFd> events;  // by index in the plan
  const std::size_t needed = plan.events.size() - (plan.has_ticks_beside_hardware() ? 1 : 0);
  for (const PlannedEvent& event : std::span(plan.events).first(needed)) {
    FailedOpen call{.event = event.name,
                    .attr = event.attr,
                    .pid = target == Target::kCpuWide ? -1 : 0,
                    .cpu = static_cast<int>(event.cpus.front())};
    // The recorder steps down as far as this, so only its refusal is final.
    call.attr.precise_ip = event.lowest_precise_ip & 3U;
    call.attr.enable_on_exec = false;
    const int group_fd = event.leader ? events[*event.leader].get() : -1;
    call.error_number =
        events.emplace_back(kernel, call.attr, call.pid, call.cpu, group_fd).error_number();
    if (call.error_number != 0) {
      return explain_failed_open(machine, call);
    }
  }
  const auto page_size = static_cast<std::size_t>(::getpagesize());
  const std::size_t bytes = page_size + std::max<std::size_t>(page_size, kSmallestRingBytes);
  const host::PerfSyscalls::Mapping ring = kernel.map(events.front().get(), bytes, 0);
  if (ring.error != 0) {
    return explain_failed_map(machine, bytes, -ring.error);
  }
  kernel.unmap(ring.bytes);
  return std::nullopt;
}

}  // namespace memprof::backend
