#pragma once

#include "advice/finding.h"
#include "layout/type_usage.h"
#include "memprof/table/table.h"
#include "memprof/views/layout.h"
#include "memprof/views/view.h"

namespace memprof::views {

// A row for each member and hole of a type, with the wait for it and its accesses.
table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages,
                          const advice::Advice& advice, bool verbose);

// The tables that the options ask for, with nothing that is said of the whole recording.
table::Document layout_document(const Query& query, const TypeUsages& usages,
                                const advice::Advice& advice, const LayoutOptions& options);

}  // namespace memprof::views
