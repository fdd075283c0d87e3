#pragma once

#include <optional>

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/refusal.h"
#include "memprof/backend/request.h"

// Whether the agent can be preloaded, which both the probe backend and heap tracking need.
namespace memprof::backend {

std::optional<Refusal> why_no_agent(const Machine& machine);
std::optional<Refusal> why_not_injected(const Request& request);

// Turns heap tracking on, or says why not.
void plan_heap_tracking(const Machine& machine, const Request& request, AgentPlan& plan);

}  // namespace memprof::backend
