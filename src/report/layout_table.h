#pragma once

#include "memprof/report/layout.h"
#include "memprof/table/table.h"
#include "type_usage.h"

namespace memprof::report {

// A row for each member and hole of a type, with the wait for it and its accesses.
table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages,
                          const LayoutOptions& options);

}  // namespace memprof::report
