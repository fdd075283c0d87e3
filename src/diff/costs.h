#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memprof/c2c/contention.h"
#include "memprof/diff/change.h"
#include "memprof/diff/diff.h"
#include "pricing.h"

namespace memprof::diff {

struct Cost {
  std::vector<table::Cell> name;  // a cell for each key, or a contended line's object
  Estimate estimate;
  std::optional<c2c::Verdict> sharing;  // of a contended line
};

// What one recording spent, and on what. The rows are in no order.
struct Costs {
  std::vector<Cost> rows;
  Estimate total;
  std::vector<Cost> lines;             // one for each object that has any
  std::vector<Cost> lines_on_one_cpu;  // likewise; they may be contended on separate CPUs
  std::optional<std::string> why_no_lines;
  double lost_share = 0;  // lost samples or CPU time, against what was kept
  bool shares_out_ticks = false;
  std::vector<std::string> events_left_out;
};

// One of the two recordings.
struct Side {
  report::Analysis& analysis;
  Costs costs;

  const perfdata::Recording& recording() const { return analysis.profile().recording(); }
  const std::string& name() const { return recording().name(); }
  const perfdata::Notes& notes() const { return analysis.profile().history().notes; }
};

Costs costs_of(report::Analysis& analysis, Unit unit, const Options& options);

}  // namespace memprof::diff
