#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/diff/change.h"
#include "memprof/report/analysis.h"
#include "memprof/report/filter.h"
#include "memprof/report/sort_key.h"
#include "memprof/table/table.h"

namespace memprof::diff {

struct Options {
  report::SortKeys keys;
  report::Filter filter;
  std::optional<std::uint64_t> limit;
  // Shares of the whole of the first recording.
  std::optional<double> least_share;
  std::optional<double> fail_above;
  double drift = kDefaultDrift;
  bool for_people = false;  // as in a report
};

struct Comparison {
  table::Document document;
  std::vector<std::string> warnings;
  std::vector<std::string> failures;  // a sentence for each row that passes Options::fail_above
};

// Throws Error, also if the two recordings did not sample the same thing.
Comparison compare(report::Analysis& before, report::Analysis& after, const Options& options);

}  // namespace memprof::diff
