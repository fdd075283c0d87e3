#pragma once

#include "memprof/query/ranking.h"

// A view turns the samples of a recording into tables, a page or stacks.
namespace memprof::views {

using query::Analysis;
using query::Filter;
using query::Grouped;
using query::GroupTable;
using query::KeyReader;
using query::Ranking;
using query::RowSums;
using query::SortKey;
using query::SortKeys;
using query::Topic;

}  // namespace memprof::views
