#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "memprof/report/analysis.h"
#include "memprof/report/filter.h"
#include "memprof/report/sort_key.h"
#include "memprof/table/table.h"

namespace memprof::report {

// Below this many samples, chance alone moves a share by a third or more of itself (two standard
// errors), and a row is marked as thin.
inline constexpr std::uint64_t kFewestTrustedSamples = 30;

inline constexpr std::uint64_t kAllRows = std::numeric_limits<std::uint64_t>::max();

struct RowLimits {
  std::uint64_t most_rows = kAllRows;
  double least_percent = 0;                // of what a table is ranked by
  double least_percent_without_ticks = 0;  // of the samples, for a row of wait with no CPU time
};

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

}  // namespace memprof::report
