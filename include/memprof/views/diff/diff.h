#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/query/analysis.h"
#include "memprof/query/filter.h"
#include "memprof/query/sort_key.h"
#include "memprof/table/table.h"
#include "memprof/views/diff/change.h"

namespace memprof::diff {

struct Options {
  query::SortKeys keys;
  query::Filter filter;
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
Comparison compare(query::Analysis& before, query::Analysis& after, const Options& options);

}  // namespace memprof::diff
