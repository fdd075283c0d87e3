#include "cost.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace memprof::diff {
namespace {

// Three, not the usual two, because a table tests many rows at once.
constexpr double kStandardErrors = 3;

SampledSum estimate_of(const FunctionKey& code, const EstimatesByCode& estimates) {
  const auto found = estimates.find(code);
  return found != estimates.end() ? found->second : SampledSum();
}

SampledSum observed_part(const RowCost& cost) {
  SampledSum rest = cost.estimate;
  for (const auto& [code, part] : cost.inferred) {
    rest.remove(part);
  }
  return rest;
}

double variance(const SampledSum& part, double exact_total) {
  return static_cast<double>(part.sum_of_squares) *
         std::max(1 - static_cast<double>(part.sum) / exact_total, 0.0);
}

// How far it passes its noise, upward for a `sign` of 1 and downward for -1.
double beyond_noise(const Difference& change, double sign) {
  return std::max(sign * change.growth - change.noise, 0.0);
}

}  // namespace

void SampledSum::add(const SampledSum& other) {
  sum += other.sum;
  sum_of_squares += other.sum_of_squares;
  by_run.resize(std::max(by_run.size(), other.by_run.size()));
  std::ranges::transform(other.by_run, by_run, by_run.begin(), std::plus());
}

void SampledSum::remove(const SampledSum& part) {
  sum -= part.sum;
  sum_of_squares -= part.sum_of_squares;
  std::ranges::transform(by_run, part.by_run, by_run.begin(), std::minus());
}

std::string_view verdict_name(Trend verdict) {
  return verdict == Trend::kBetter ? "better" : verdict == Trend::kWorse ? "worse" : "noise";
}

Difference Difference::between(const SampledSum& before, const SampledSum& after,
                               Uncertainty uncertainty) {
  const auto old_sum = static_cast<double>(before.sum);
  const auto new_sum = static_cast<double>(after.sum);
  const double sampling = kStandardErrors * std::sqrt(variance(before, uncertainty.exact_before) +
                                                      variance(after, uncertainty.exact_after));
  // The scatter of runs includes their sampling error, but a few runs may agree by chance.
  const double chance =
      uncertainty.runs != nullptr
          ? std::max(sampling, uncertainty.runs->noise(before.by_run, after.by_run))
          : std::hypot(sampling, uncertainty.drift * std::min(old_sum, new_sum));
  // Losses only ever lower an estimate, so they can explain why that side is the smaller.
  const double lost =
      old_sum < new_sum ? uncertainty.lost_before * old_sum : uncertainty.lost_after * new_sum;
  return {.growth = new_sum - old_sum, .noise = chance + lost};
}

void RowCost::add(const RowCost& other) {
  estimate.add(other.estimate);
  wait_ns += other.wait_ns;
  for (const auto& [code, part] : other.inferred) {
    inferred[code].add(part);
  }
}

NoiseBound::NoiseBound(Uncertainty uncertainty, const EstimatesByCode& before,
                       const EstimatesByCode& after)
    : uncertainty_(uncertainty) {
  for (const EstimatesByCode* side : {&before, &after}) {
    for (const auto& [code, estimate] : *side) {
      by_code_[code] =
          Difference::between(estimate_of(code, before), estimate_of(code, after), uncertainty);
    }
  }
}

Difference NoiseBound::between(const RowCost& before, const RowCost& after) const {
  Difference change = Difference::between(before.estimate, after.estimate, uncertainty_);
  if (before.inferred.empty() && after.inferred.empty()) {
    return change;
  }
  const bool grew = change.growth > 0;
  const double sign = grew ? 1 : -1;
  const RowCost& larger = grew ? after : before;
  const RowCost& smaller = grew ? before : after;
  double sure = beyond_noise(
      Difference::between(observed_part(before), observed_part(after), uncertainty_), sign);
  for (const auto& [code, part] : larger.inferred) {
    const std::uint64_t other = estimate_of(code, smaller.inferred).sum;
    sure += std::min(static_cast<double>(part.sum - std::min(part.sum, other)),
                     beyond_noise(by_code_.at(code), sign));
  }
  change.noise = std::max(change.noise, std::abs(change.growth) - sure);
  return change;
}

}  // namespace memprof::diff
