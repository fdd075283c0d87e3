#pragma once

#include <optional>

#include "cost.h"

// When runs have shown enough. docs/internals/diff.md has the rule and how often it is wrong.
namespace memprof::diff {

// How often chance may pass the noise upward. A fixed number of runs is judged once, by a 95%
// interval. Otherwise they are judged up to 49 times, so each look but the last is held to the tail
// that lies beyond three standard errors. That leaves some chance to spend on the last.
inline constexpr double kTailOfOneLook = 0.025;
inline constexpr double kTailOfManyLooks = 0.00135;
inline constexpr double kTailOfLastLook = 0.01;

inline double tail_of_look(std::size_t pairs) {
  return pairs < Series::kMostPairs ? kTailOfManyLooks : kTailOfLastLook;
}

// No number of runs tells growth of just under a limit from growth of just over it. So they go on
// only until the verdict is sure for growth that is further than this from the limit.
inline constexpr double kLimitMargin = 0.05;

// Only after an even number has each command gone first as often as the other.
inline bool is_time_to_look(std::size_t pairs) {
  return pairs >= Series::kFewestPairs && pairs % 2 == 0;
}

// In these, `change` and `limit` are shares of the earlier total.
bool exceeds(const Difference& change, double limit);
bool is_settled(const Difference& change, std::optional<double> limit);

}  // namespace memprof::diff
