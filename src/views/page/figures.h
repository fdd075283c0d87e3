#pragma once

#include <cstdint>
#include <vector>

#include "memprof/table/page.h"
#include "memprof/views/view.h"

namespace memprof::views {

// A figure that the samples cannot give has no picture, and its caption says why.
struct Figures {
  std::vector<table::Figure> latencies;  // by event table
  // Where there are ticks, one heat map of the wait. Otherwise one for each event table.
  std::vector<table::Figure> addresses;
};

// Only the event tables that are `wanted` get pictures. They need be known only after the first of
// its two passes, which finds the objects and the times that the second sums by. The size of the
// pictures is bounded.
void collect_figures(Query& query, const query::ShownEvents& events,
                     const std::vector<std::uint32_t>& wanted, Figures& figures);

}  // namespace memprof::views
