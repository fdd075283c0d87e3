#pragma once

#include <optional>
#include <string>

#include "memprof/pmu/catalog.h"
#include "memprof/pmu/event.h"

namespace memprof::pmu {

// A table says what a family of processors may have, and sysfs what this one has. Gives the reason
// if sysfs shows that the table's `event` is not there. It would still open, and count nothing.
std::optional<std::string> why_absent(const Catalog& catalog, const Event& event);

}  // namespace memprof::pmu
