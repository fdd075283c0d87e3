#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "memprof/table/table.h"
#include "memprof/views/view.h"

// The cells and columns that tables of latency and of wait have in common.
namespace memprof::views {

// Unknown if there is no whole.
table::Cell share_cell(std::uint64_t part, std::uint64_t whole);

// People get the share of events in place of the share of samples where the two differ.
table::Column sample_share_column(table::Column column, bool period_varies);
table::Column event_share_column(table::Column column, bool period_varies);

// Of latencies whose Access::total_latency() adds up to `total`.
table::Cell mean_cell(const query::Distribution& latencies, std::uint64_t total);
table::Cell percentile_cell(const query::Distribution& latencies, std::uint64_t total,
                            unsigned percent);

// People need an address's process only if there are several, and a line's folders only if two
// lines would otherwise look the same.
table::Column key_column(const Grouped& grouped, const Ranking& ranking, std::size_t key);

// A column that is worked out from a row's key.
struct KeyedColumn {
  table::Column column;
  std::function<table::Cell(GroupTable::Key)> cell;
};

// The size and count of each row's objects, if a key names objects or sites. People get them only
// if some row has them. `grouped` must outlive the result.
std::vector<KeyedColumn> object_count_columns(const Grouped& grouped, const Ranking& ranking,
                                              const query::Analysis& analysis);

// A call path has a column for each audience.
std::vector<table::Column> path_columns();
// For people, "<- caller <- its caller".
table::Cell path_cell(const query::CallPath& path, const access::NamePool& names,
                      Audience audience);

// How many call paths stand under a row.
struct PathLimit {
  std::size_t most = 0;
  // No line goes to a remainder of one path, or only to say that there is no caller.
  bool saves_lines = false;
};

// A row for each of the first `paths`, which are rows of `callers`, and a remainder. `cells_of`
// gives the cells before those of the path_columns().
std::vector<table::Row> caller_rows(
    const GroupTable& callers, std::span<const std::uint32_t> paths, const access::NamePool& names,
    PathLimit limit, const std::function<RowSums(std::uint32_t path)>& sums_at,
    const std::function<std::vector<table::Cell>(const RowSums&)>& cells_of);

}  // namespace memprof::views
