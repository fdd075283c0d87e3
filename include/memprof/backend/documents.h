#pragma once

#include <span>

#include "memprof/backend/choice.h"
#include "memprof/backend/event_plan.h"
#include "memprof/backend/machine.h"
#include "memprof/table/table.h"

namespace memprof::backend {

// What `record --dry-run` prints. It leaves out plan.notes, which belong on standard error.
table::Document plan_document(const EventPlan& plan);

// What `doctor` prints.
table::Document diagnosis_document(const Machine& machine,
                                   std::span<const Availability> availabilities);

}  // namespace memprof::backend
