#pragma once

#include <cstdint>
#include <optional>

#include "memprof/table/table.h"
#include "memprof/views/view.h"

namespace memprof::views {

struct ReportOptions {
  SortKeys keys;
  std::optional<std::uint64_t> limit;
  std::optional<double> percent_limit;
  bool merge_hybrid = false;
  bool callers = true;         // where the recording has call chains
  std::size_t call_paths = 3;  // under each row
  // It decides what is asked of the samples. People get few rows unless a limit says otherwise, and
  // with no keys an overview.
  Audience audience = Audience::kPrograms;
  bool verbose = false;  // people also get the method, the counts and each event's latencies
};

table::Document make_report(Query& query, const ReportOptions& options);

}  // namespace memprof::views
