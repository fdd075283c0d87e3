#pragma once

#include "layout/type_usage.h"
#include "memprof/table/table.h"
#include "memprof/views/layout.h"

namespace memprof::views {

// A row for each member and hole of a type, with the wait for it and its accesses.
table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages,
                          const LayoutOptions& options);

}  // namespace memprof::views
