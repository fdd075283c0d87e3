#pragma once

#include <array>
#include <optional>
#include <string>

#include "costs.h"
#include "memprof/base/error.h"

namespace memprof::diff {

template <typename T>
using BeforeAndAfter = std::array<T, 2>;

// All that a comparison needs of two recordings. It outlasts their files.
struct Reading {
  BeforeAndAfter<RecordingCosts> costs;
  // If the keys call for latency although there are ticks. CPU time still decides the gate.
  std::optional<BeforeAndAfter<RecordingCosts>> cpu_time;
  BeforeAndAfter<table::Caveats> own_warnings;
  table::Caveats shared_warnings;
  BeforeAndAfter<table::Caveats> unmatched;  // values in the filter that no sample has
  bool filters_by_name = false;
  bool filter_changes_with_edits = false;
  // What has lost its name before would pass for new after, so a failure that rests on names
  // becomes this.
  std::optional<Error> lost_names;

  const BeforeAndAfter<RecordingCosts>& deciding() const { return cpu_time ? *cpu_time : costs; }
  // One whose total is zero, or null.
  const RecordingCosts* empty_side() const;
};

// It runs both queries. `names` are what messages call the two. `unit` is for a later pair of a
// series, which must have that of the first. Throws Error.
Reading read_pair(query::Query& before, query::Query& after, const Options& options,
                  const BeforeAndAfter<std::string>& names, std::optional<CostUnit> unit = {});

}  // namespace memprof::diff
