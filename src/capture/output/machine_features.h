#pragma once

#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/perfdata/features.h"

namespace memprof::capture {

// What a recording of `plan` says about its machine. The caller adds who recorded it, and how.
perfdata::Features read_features(const backend::Machine& machine, const backend::EventPlan& plan);

}  // namespace memprof::capture
