#pragma once

#include <optional>

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/refusal.h"
#include "memprof/backend/request.h"
#include "memprof/host/perf_syscalls.h"

namespace memprof::backend {

// Opens each event that the plan needs on one of its CPUs, for this process or CPU-wide as `target`
// has it, and maps the smallest ring. Nothing is enabled, and all is closed again.
std::optional<Refusal> try_plan(const Machine& machine, const EventPlan& plan, Target target,
                                host::PerfSyscalls& kernel);

}  // namespace memprof::backend
