#pragma once

#include "memprof/query/query.h"
#include "memprof/table/table.h"

namespace memprof::c2c {

// The counts of `perf c2c report --stats`, by its rules and under its names. They are one table,
// and if `as_fields` the document's fields instead. It runs the query. Throws Error.
table::Document make_statistics(query::Query& query, bool pair_lines, bool as_fields);

}  // namespace memprof::c2c
