#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amounts.h"
#include "cost.h"
#include "memprof/views/diff/diff.h"

namespace memprof::diff {

// What one recording spent, and on what. The rows are in no order.
struct Costs {
  std::vector<Cost> rows;
  Cost total;
  std::vector<Cost> lines;             // one for each object that has any
  std::vector<Cost> lines_on_one_cpu;  // likewise; they may be contended on separate CPUs
  EstimatesByCode without_address;     // the time that could be inferred to be on a line
  std::optional<std::string> why_no_lines;
  double lost_share = 0;  // lost samples or CPU time, against what was kept
  std::vector<std::string> events_left_out;
};

// One of the two recordings.
struct Side {
  query::Analysis& analysis;
  Costs costs;

  const perfdata::Recording& recording() const { return analysis.profile().recording(); }
  const std::string& name() const { return recording().name(); }
  const perfdata::Notes& notes() const { return analysis.profile().history().notes; }
};

// Its value is a level, or something else that only a timed or sampled access shows.
bool is_about_levels(const query::SortKey* key);

Costs costs_of(query::Analysis& analysis, Unit unit, const Options& options);

}  // namespace memprof::diff
