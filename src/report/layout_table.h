#pragma once

#include "memprof/table/table.h"
#include "type_usage.h"

namespace memprof::report {

// A row for each member and hole of a type, with the accesses to it.
table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages, bool for_people);

}  // namespace memprof::report
