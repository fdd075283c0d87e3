#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amounts.h"
#include "cost.h"
#include "memprof/views/diff/diff.h"

namespace memprof::diff {

// What one recording spent, and on what. The rows are in no order.
struct RecordingCosts {
  std::string name;
  CostUnit unit = CostUnit::kEvents;
  access::Measure measure = access::Measure::kLatency;
  bool has_ticks = false;
  bool has_samples = false;  // that count
  std::vector<RowCost> rows;
  RowCost total;
  std::vector<RowCost> lines;             // one for each object that has any
  std::vector<RowCost> lines_on_one_cpu;  // likewise; they may be contended on separate CPUs
  EstimatesByCode without_address;        // the time that could be inferred to be on a line
  std::optional<std::string> why_no_lines;
  double lost_share = 0;        // lost samples or CPU time, against what was kept
  bool total_is_exact = false;  // it is the kernel's account, from which nothing was lost
  std::vector<std::string> events_left_out;
};

// One of the two recordings.
struct Side {
  query::Analysis& analysis;
  RecordingCosts costs;

  const perfdata::Recording& recording() const { return analysis.profile().recording(); }
  const std::string& name() const { return costs.name; }
  const perfdata::Notes& notes() const { return analysis.profile().history().notes; }
};

// Its value is a level, or something else that only a timed or sampled access shows.
bool is_about_levels(const query::SortKey* key);

// It runs the query. With `may_lack_latency`, kCycles gives way to kEvents if no sample has any.
RecordingCosts costs_of(query::Query& query, const query::SortKeys& keys, CostUnit unit,
                        bool may_lack_latency);

// Where the kernel's account of both commands' CPU time is known, and no filter asks for a part of
// it, makes that their totals. A row holds what no sample stands for.
void add_unsampled_time(Side& before, Side& after, const query::SortKeys& keys,
                        const query::Filter& filter);

}  // namespace memprof::diff
