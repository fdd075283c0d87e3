#include "memprof/counting/count.h"

#include <limits>
#include <vector>

#include <gtest/gtest.h>

namespace memprof::counting {
namespace {

using Readings = std::vector<Reading>;

TEST(ScaledTotal, IsExactForACounterThatAlwaysRan) {
  constexpr std::uint64_t kBeyondDouble = (std::uint64_t{1} << 60) + 1;
  const auto total = estimate_total(Readings{{kBeyondDouble, 7, 7}, {2, 9, 9}, {0, 0, 0}});
  EXPECT_EQ(total->scaled, kBeyondDouble + 2);
  EXPECT_EQ(total->running_share, 1);
}

TEST(ScaledTotal, ScalesEachDescriptorByItsOwnTimes) {
  const auto total = estimate_total(Readings{{100, 1000, 250}, {10, 1000, 1000}});
  EXPECT_EQ(total->raw, 110U);
  EXPECT_EQ(total->scaled, 410U);
  EXPECT_EQ(total->running_share, 0.625);
}

TEST(ScaledTotal, TakesADescriptorThatNeverRanToBeLikeTheOthers) {
  EXPECT_EQ(estimate_total(Readings{{100, 1000, 500}, {0, 1000, 0}})->scaled, 400U);
}

TEST(ScaledTotal, IsNotZeroForAnEventThatNeverRan) {
  EXPECT_FALSE(estimate_total(Readings{{0, 1000, 0}}));
  EXPECT_FALSE(estimate_total(Readings{}));
}

TEST(ScaledTotal, LeavesALevelAsItIs) {
  EXPECT_EQ(estimate_total(Readings{{100, 1000, 250}}, /*snapshot=*/true)->scaled, 100U);
}

TEST(ScaledTotal, Saturates) {
  EXPECT_EQ(estimate_total(Readings{{std::uint64_t{1} << 62, 1000, 1}})->scaled,
            std::numeric_limits<std::uint64_t>::max());
}

}  // namespace
}  // namespace memprof::counting
