#include "series/stopping.h"

#include <algorithm>
#include <cmath>

namespace memprof::diff {

bool exceeds(const Difference& change, double limit) {
  return change.verdict() == Trend::kWorse && change.growth > limit;
}

bool is_settled(const Difference& change, std::optional<double> limit) {
  // Nothing as large as this is ever called noise for want of runs.
  constexpr double kLeastSeen = 0.1;
  if (change.verdict() == Trend::kNoise && std::abs(change.growth) + change.noise >= kLeastSeen) {
    return false;
  }
  // A change that is barely certain has no size yet, and no rows to explain it.
  constexpr double kChangePerNoise = 3;
  if (change.noise > std::max(kLeastSeen, std::abs(change.growth) / kChangePerNoise)) {
    return false;
  }
  if (!limit) {
    return true;
  }
  return exceeds(change, *limit) ? change.growth - change.noise > *limit - kLimitMargin
                                 : change.growth + change.noise < *limit + kLimitMargin;
}

}  // namespace memprof::diff
