#pragma once

#include "memprof/report/analysis.h"
#include "memprof/report/filter.h"
#include "memprof/table/table.h"

namespace memprof::c2c {

// The counts of `perf c2c report --stats`, by its rules and under its names. They are one table,
// and if `as_fields` the document's fields instead. Throws Error.
table::Document make_statistics(report::Analysis& analysis, const report::Filter& filter,
                                bool pair_lines, bool as_fields);

}  // namespace memprof::c2c
