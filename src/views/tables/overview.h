#pragma once

#include <span>

#include "memprof/access/wait.h"
#include "memprof/table/table.h"
#include "memprof/views/view.h"

// The table of the default screen. A row is a function, since the wait of one look-up is often
// spread over several lines and objects, none of which would lead alone. The row names the line
// that has most of it, and phrases under the row name its main data and its heaviest callers.
namespace memprof::views {

// It is made from two groupings of the ticks: by `sym`, and by these.
SortKeys overview_detail_keys();

struct Overview {
  table::Table table;
  bool shows_unnamed_heap = false;
};

// With `by_cpu_time`, it says where the CPU time goes and names no data.
Overview make_overview(const Grouped& functions, const Grouped& details,
                       std::span<const access::EventTraits> tables, const Ranking& ranking,
                       const access::NamePool& names, access::Measure measure, bool by_cpu_time);

}  // namespace memprof::views
