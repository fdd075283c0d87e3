#pragma once

#include <cstdint>
#include <string_view>

#include "memprof/query/group_table.h"
#include "memprof/views/diff/diff.h"

// Whether two estimates differ by more than chance. docs/internals/diff.md explains the bound.
namespace memprof::diff {

// A sum of independent draws.
struct SampledSum {
  // Integers, so that the order in which workers add them does not matter.
  std::uint64_t sum = 0;
  query::Wide sum_of_squares = 0;  // which estimates the variance of the sum

  // As many equal draws would be as certain.
  std::uint64_t draws() const {
    return sum_of_squares == 0
               ? 0
               : static_cast<std::uint64_t>(query::Wide{sum} * sum / sum_of_squares);
  }
  void add(const SampledSum& other) {
    sum += other.sum;
    sum_of_squares += other.sum_of_squares;
  }
};

// What makes two estimates differ, besides sampling. Each is a share of an estimate.
struct Uncertainty {
  double drift = kDefaultDrift;  // between two runs of one program
  double lost_before = 0;
  double lost_after = 0;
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

}  // namespace memprof::diff
