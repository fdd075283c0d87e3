#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "memprof/table/table.h"
#include "memprof/views/view.h"

namespace memprof::views {

struct ReportOptions {
  SortKeys keys;  // none for the overview
  Filter filter;
  std::optional<std::uint64_t> limit;
  std::optional<double> percent_limit;
  bool merge_hybrid = false;
  bool callers = true;  // where the recording has call chains
  // The document is to be read as text: it is short unless a limit says otherwise, and leaves out
  // the columns that say nothing.
  bool for_people = false;
  bool verbose = false;  // text also has the method, the counts and each event's latencies
};

// The document's rows refer to `analysis`, which must outlive it. Throws Error.
table::Document make_report(Analysis& analysis, const ReportOptions& options);

}  // namespace memprof::views
