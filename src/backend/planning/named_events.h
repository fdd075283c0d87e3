#pragma once

#include <vector>

#include "memprof/backend/machine.h"
#include "memprof/backend/request.h"
#include "planning/selection.h"

namespace memprof::backend {

// Looks up request.events. What their modifiers say of privilege levels goes into request.scope.
// The names that `perf mem record -e` has for a backend's own events go into request.types, and
// give no Selection. Throws Error for an event that is unknown or cannot sample memory.
std::vector<Selection> select_named_events(const Machine& machine, Request& request);

}  // namespace memprof::backend
