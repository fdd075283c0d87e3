#pragma once

#include "memprof/query/ranking.h"
#include "memprof/table/table.h"

// A view turns the samples of a query into tables, a page or stacks. What it gives refers to the
// query's Analysis, which must outlive it. A function called make_* runs the query, and throws
// Error. One called collect_* only adds to the query's next pass.
namespace memprof::views {

using query::Analysis;
using query::Filter;
using query::Grouped;
using query::GroupTable;
using query::KeyReader;
using query::Query;
using query::Ranking;
using query::RowSums;
using query::SortKey;
using query::SortKeys;
using query::Topic;
using table::Audience;

}  // namespace memprof::views
