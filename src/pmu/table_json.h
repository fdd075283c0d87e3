#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "memprof/pmu/event_tables.h"

namespace memprof::pmu {

// The events of one JSON file in perf's schema, without its metrics. An ArchStdEvent is looked up
// in `standard`. Throws Error, naming `file_name` and the entry.
std::vector<TableEvent> parse_table(std::string_view text, const std::string& file_name,
                                    const std::vector<TableEvent>& standard);

}  // namespace memprof::pmu
