#include "memprof/symbols/range_index.h"

#include <random>

#include <gtest/gtest.h>

namespace memprof::symbols {
namespace {

TEST(RangeIndex, AgreesWithPaintingTheRangesInOrder) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<AddressRange> ranges(random() % 12);
    std::vector<std::optional<std::uint32_t>> painted(41);
    for (std::uint32_t i = 0; i < ranges.size(); ++i) {
      ranges[i] = {random() % 40, random() % 40};
      for (std::uint64_t address = ranges[i].start; address < ranges[i].end; ++address) {
        painted[address] = i;
      }
    }
    const RangeIndex index(ranges);
    for (std::uint64_t address = 0; address < painted.size(); ++address) {
      ASSERT_EQ(index.find(address), painted[address]) << "round " << round;
    }
  }
}

TEST(RangeIndex, ReachesTheTopOfTheAddressSpace) {
  const RangeIndex index(std::vector<AddressRange>{{UINT64_MAX - 4, UINT64_MAX}, {UINT64_MAX, 3}});
  EXPECT_EQ(index.find(UINT64_MAX - 1), 0U);
  EXPECT_EQ(index.find(UINT64_MAX), std::nullopt);
  EXPECT_EQ(index.find(1), std::nullopt);
}

}  // namespace
}  // namespace memprof::symbols
