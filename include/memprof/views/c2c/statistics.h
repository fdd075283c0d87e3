#pragma once

#include "memprof/query/analysis.h"
#include "memprof/query/filter.h"
#include "memprof/table/table.h"

namespace memprof::c2c {

// The counts of `perf c2c report --stats`, by its rules and under its names. They are one table,
// and if `as_fields` the document's fields instead. Throws Error.
table::Document make_statistics(query::Analysis& analysis, const query::Filter& filter,
                                bool pair_lines, bool as_fields);

}  // namespace memprof::c2c
