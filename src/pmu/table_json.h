#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/pmu/event_tables.h"

namespace memprof::pmu {

struct ParsedTables {
  std::vector<TableEvent> events;
  std::set<std::string> metric_names;  // memprof has no use for the formulas themselves
};

// Adds the entries of one JSON file in perf's schema to `table`. An ArchStdEvent is looked up in
// `standard`. Throws Error, naming `file_name` and the entry.
void parse_table(std::string_view text, const std::string& file_name, const ParsedTables& standard,
                 ParsedTables& table);

}  // namespace memprof::pmu
