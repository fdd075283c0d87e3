#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/query/query.h"
#include "memprof/query/sort_key.h"
#include "memprof/table/table.h"

namespace memprof::diff {

inline constexpr double kDefaultDrift = 0.15;

struct Options {
  query::SortKeys keys;
  std::uint64_t most_rows = UINT64_MAX;
  // Shares of the whole of the first recording.
  double least_share = 0;
  std::optional<double> fail_above;
  double drift = kDefaultDrift;
  // People have the noise to go by, so no row is marked as thin, and they get no empty table.
  bool for_people = false;
};

struct Comparison {
  table::Document document;
  std::vector<std::string> warnings;
  std::vector<std::string> failures;  // a sentence for each row that passes Options::fail_above
};

// It runs both queries. Throws Error, also if the two recordings did not sample the same thing.
Comparison compare(query::Query& before, query::Query& after, const Options& options);

}  // namespace memprof::diff
