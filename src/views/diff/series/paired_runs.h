#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace memprof::diff {

// The value that Student's t exceeds with probability `tail`.
double student_quantile(double tail, unsigned degrees_of_freedom);

// Measures the noise in pairs of runs, of which each pair was made back to back.
//
// What is slow to change, such as the clock's speed, cancels within a pair. But a neighbour that
// takes the core's other thread can make one run 70% slower, and a few such pairs would hide any
// change in a plain mean. So the pairs are ranked by the ratio of their totals, and only the middle
// ones are kept: a trimmed mean. Its standard error comes from the winsorized variance, in which
// each pair that is left out counts as the nearest that is kept (Tukey and McLaughlin, 1963).
//
// Every row is averaged over the same pairs, so that the rows add up to the total.
class PairedRuns {
 public:
  // The totals of two pairs or more. Chance passes the noise upward with probability `tail`.
  PairedRuns(std::span<const std::uint64_t> before, std::span<const std::uint64_t> after,
             double tail);

  PairedRuns with_tail(double tail) const;

  // Indices of pairs, by rising ratio.
  const std::vector<std::size_t>& kept() const { return kept_; }
  // Of the difference between the means of one row. Each list has its amount in each kept pair, or
  // is empty for zeros.
  double noise(std::span<const std::uint64_t> before, std::span<const std::uint64_t> after) const;

 private:
  std::vector<std::size_t> kept_;
  std::vector<double> scales_;  // that bring each kept pair to the machine's mean speed
  std::size_t trimmed_;         // at each end
  double standard_errors_;
};

}  // namespace memprof::diff
