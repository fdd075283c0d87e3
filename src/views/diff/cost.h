#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "change.h"
#include "memprof/table/table.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::diff {

// A function's name, after the values of the keys that nothing borrowed can change.
using FunctionKey = std::vector<std::string>;
using EstimatesByCode = std::map<FunctionKey, SampledSum>;

// One row of one recording.
struct RowCost {
  std::vector<table::Cell> name;  // a cell for each key, or a contended line's object
  SampledSum estimate;
  // The part of it that is in this row by the wait model's inference. See NoiseBound.
  EstimatesByCode inferred;
  std::uint64_t wait_ns = 0;
  std::optional<c2c::Sharing> sharing;  // of a contended line

  // Leaves the name and the sharing as they are.
  void add(const RowCost& other);
};

// Judges the change in a row.
//
// A tick's level is drawn from a few accesses by the same instruction, and the probe labels those
// by thresholds that it measures anew in each run. A tick with no address takes one from the same
// draw. So any part of a function's time can move between such rows with no change in the program,
// and no count of samples bounds how much. What cannot move is the function's time over all rows.
// An inferred part of a row therefore counts as changed only as far as that time changed the same
// way, beyond its own noise. The rest of the row's change is noise.
class NoiseBound {
 public:
  NoiseBound() = default;
  // From the inferred parts of all the rows, on each side.
  NoiseBound(Uncertainty uncertainty, const EstimatesByCode& before, const EstimatesByCode& after);

  Difference between(const RowCost& before, const RowCost& after) const;

 private:
  Uncertainty uncertainty_;
  std::map<FunctionKey, Difference> by_code_;
};

}  // namespace memprof::diff
