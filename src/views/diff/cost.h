#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memprof/query/group_table.h"
#include "memprof/views/c2c/contention.h"
#include "memprof/views/diff/diff.h"
#include "series/paired_runs.h"

// Whether two estimates differ by more than chance. docs/internals/diff.md explains the bound.
namespace memprof::diff {

// A sum of independent draws.
struct SampledSum {
  // Integers, so that the order in which workers add them does not matter.
  std::uint64_t sum = 0;
  query::Wide sum_of_squares = 0;     // which estimates the variance of the sum
  std::vector<std::uint64_t> by_run;  // if it is a mean of several runs

  // As many equal draws would be as certain.
  std::uint64_t draws() const {
    return sum_of_squares == 0
               ? 0
               : static_cast<std::uint64_t>(query::Wide{sum} * sum / sum_of_squares);
  }
  void add(const SampledSum& other);
  // `part` was added to it.
  void remove(const SampledSum& part);
};

// What makes two estimates differ, besides sampling. Each is a share of an estimate.
struct Uncertainty {
  double drift = kDefaultDrift;  // between two runs of one program
  double lost_before = 0;
  double lost_after = 0;
  const PairedRuns* runs = nullptr;  // which measure the drift, so that none is assumed
  // If the totals are exact, a row that is nearly all of one has hardly any sampling error.
  double exact_before = std::numeric_limits<double>::infinity();
  double exact_after = std::numeric_limits<double>::infinity();
};

enum class Trend : std::uint8_t { kBetter, kWorse, kNoise };

// "better", "worse" or "noise".
std::string_view verdict_name(Trend verdict);

struct Difference {
  double growth = 0;
  double noise = 0;

  static Difference between(const SampledSum& before, const SampledSum& after,
                            Uncertainty uncertainty);

  std::uint64_t whole_noise() const {
    return noise < 0x1p64 ? static_cast<std::uint64_t>(noise) : UINT64_MAX;
  }
  Trend verdict() const {
    return growth > noise ? Trend::kWorse : growth < -noise ? Trend::kBetter : Trend::kNoise;
  }
};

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
