#pragma once

#include <cstdint>
#include <span>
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

// Only the event tables that are `wanted` get pictures. It takes two passes, and the size of the
// pictures is bounded. Throws Error.
Figures make_figures(Analysis& analysis, const Filter& filter, const query::EventTables& events,
                     std::span<const std::uint32_t> wanted);

}  // namespace memprof::views
