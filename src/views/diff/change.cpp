#include "change.h"

#include <algorithm>
#include <cmath>

namespace memprof::diff {
namespace {

// Three, not the usual two, because a table tests many rows at once.
constexpr double kStandardErrors = 3;

}  // namespace

std::string_view verdict_name(Trend verdict) {
  return verdict == Trend::kBetter ? "better" : verdict == Trend::kWorse ? "worse" : "noise";
}

Difference Difference::between(const SampledSum& before, const SampledSum& after,
                               Uncertainty uncertainty) {
  const auto old_sum = static_cast<double>(before.sum);
  const auto new_sum = static_cast<double>(after.sum);
  const double sampling = kStandardErrors * std::sqrt(static_cast<double>(before.sum_of_squares) +
                                                      static_cast<double>(after.sum_of_squares));
  const double drift = uncertainty.drift * std::min(old_sum, new_sum);
  // Losses only ever lower an estimate, so they can explain why that side is the smaller.
  const double lost =
      old_sum < new_sum ? uncertainty.lost_before * old_sum : uncertainty.lost_after * new_sum;
  return {.growth = new_sum - old_sum, .noise = std::hypot(sampling, drift) + lost};
}

}  // namespace memprof::diff
