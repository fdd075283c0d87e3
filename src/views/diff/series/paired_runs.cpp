#include "series/paired_runs.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "memprof/base/invariant.h"

namespace memprof::diff {
namespace {

constexpr std::size_t kTrimmedPercent = 30;  // at each end
// Two would leave one degree of freedom, with which hardly anything is certain.
constexpr std::size_t kFewestKept = 3;

// The probability that |t| is below sqrt(degrees) x tan(angle). For whole degrees of freedom it is
// a finite series (Abramowitz and Stegun, 26.7.3 and 26.7.4).
double student_within(double angle, unsigned degrees) {
  const bool is_odd = degrees % 2 != 0;
  const double cosine = std::cos(angle);
  double term = is_odd ? cosine : 1;
  double series = 0;
  for (unsigned power = degrees % 2; power + 2 <= degrees; power += 2) {
    series += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  series *= std::sin(angle);
  return is_odd ? (angle + series) * 2 / std::numbers::pi : series;
}

}  // namespace

double student_quantile(double tail, unsigned degrees_of_freedom) {
  constexpr int kHalvings = 40;
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < kHalvings; ++step) {
    const double middle = (low + high) / 2;
    if (student_within(middle, degrees_of_freedom) < 1 - 2 * tail) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return std::sqrt(degrees_of_freedom) * std::tan(low);
}

PairedRuns::PairedRuns(std::span<const std::uint64_t> before, std::span<const std::uint64_t> after,
                       double tail) {
  const std::size_t pairs = before.size();
  invariant(pairs >= 2 && after.size() == pairs);
  const auto sum_of = [&](std::size_t pair) {
    return std::max(static_cast<double>(before[pair]) + static_cast<double>(after[pair]), 1.0);
  };
  std::vector<std::size_t> ranked(pairs);
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, {}, [&](std::size_t pair) {
    return (static_cast<double>(after[pair]) - static_cast<double>(before[pair])) / sum_of(pair);
  });
  trimmed_ = std::min(pairs * kTrimmedPercent / 100, (pairs - std::min(pairs, kFewestKept)) / 2);
  const auto middle = std::span(ranked).subspan(trimmed_, pairs - 2 * trimmed_);
  kept_.assign(middle.begin(), middle.end());

  double mean_sum = 0;
  for (const std::size_t pair : kept_) {
    mean_sum += sum_of(pair) / static_cast<double>(kept_.size());
  }
  for (const std::size_t pair : kept_) {
    scales_.push_back(mean_sum / sum_of(pair));
  }
  standard_errors_ = student_quantile(tail, static_cast<unsigned>(kept_.size() - 1));
}

PairedRuns PairedRuns::with_tail(double tail) const {
  PairedRuns runs = *this;
  runs.standard_errors_ = student_quantile(tail, static_cast<unsigned>(kept_.size() - 1));
  return runs;
}

double PairedRuns::noise(std::span<const std::uint64_t> before,
                         std::span<const std::uint64_t> after) const {
  const auto amount = [](std::span<const std::uint64_t> amounts, std::size_t index) {
    return amounts.empty() ? 0 : static_cast<double>(amounts[index]);
  };
  std::vector<double> growths;
  for (std::size_t rank = 0; rank < kept_.size() + 2 * trimmed_; ++rank) {
    const std::size_t index = std::clamp(rank, trimmed_, trimmed_ + kept_.size() - 1) - trimmed_;
    growths.push_back((amount(after, index) - amount(before, index)) * scales_[index]);
  }
  const double mean =
      std::accumulate(growths.begin(), growths.end(), 0.0) / static_cast<double>(growths.size());
  double squares = 0;
  for (const double growth : growths) {
    squares += (growth - mean) * (growth - mean);
  }
  const auto count = static_cast<double>(kept_.size());
  return standard_errors_ * std::sqrt(squares / (count * (count - 1)));
}

}  // namespace memprof::diff
