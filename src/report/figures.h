#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/report/event_tables.h"
#include "memprof/report/filter.h"
#include "memprof/table/page.h"

namespace memprof::report {

// A figure that the samples cannot give has no picture, and its caption says why.
struct EventFigures {
  table::Figure latencies;
  table::Figure addresses;
};

// By event table, the figures of those that are `wanted`. It takes two passes, and the size of the
// pictures is bounded. Throws Error.
std::vector<std::optional<EventFigures>> make_figures(Analysis& analysis, const Filter& filter,
                                                      const EventTables& events,
                                                      std::span<const std::uint32_t> wanted);

}  // namespace memprof::report
