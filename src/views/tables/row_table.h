#pragma once

#include <memory>

#include "memprof/table/table.h"
#include "memprof/views/view.h"
#include "tables/row_parts.h"

namespace memprof::views {

struct RowStyle {
  PathLimit call_paths;
  bool has_bursts = false;  // the recording
  bool has_ticks = false;   // the recording
  bool of_ticks = false;    // these rows
};

struct RankedRows {
  std::shared_ptr<const Grouped> grouped;
  Ranking ranking;
  // Those of the ranking's rows are from `first` on.
  std::shared_ptr<const query::RowHistograms> histograms;
  std::size_t first = 0;
  std::vector<KeyedColumn> last_columns;
};

// A table, and what in its first rows needs explaining.
struct RowTable {
  table::Table table;
  bool splits_levels = false;
  bool shows_streaming = false;
  bool period_varies = false;
};

// The columns and rows for a ranking. `names` must outlive the table.
RowTable row_table(RankedRows rows, const access::NamePool& names, RowStyle style);

}  // namespace memprof::views
