#include "memprof/base/parallel.h"

#include <stdexcept>
#include <vector>

#include <gmock/gmock.h>

#include "memprof/base/memo.h"

namespace memprof {
namespace {

TEST(ParallelFor, RunsEachIndexOnce) {
  for (const unsigned workers : {1U, 3U, 64U}) {
    std::vector<int> runs(50);
    parallel_for(runs.size(), workers, [&](unsigned worker, std::size_t index) {
      runs[index] += worker < workers ? 1 : 100;
    });
    EXPECT_THAT(runs, testing::Each(1));
  }
}

TEST(ParallelFor, RethrowsTheFailureWithTheLowestIndex) {
  const auto fail_from_seven = [](unsigned /*worker*/, std::size_t index) {
    if (index >= 7) {
      throw std::runtime_error(std::to_string(index));
    }
  };
  for (const unsigned workers : {1U, 2U, 8U}) {
    EXPECT_THAT([&] { parallel_for(1000, workers, fail_from_seven); },
                testing::ThrowsMessage<std::runtime_error>(testing::StrEq("7")));
  }
}

TEST(Memo, ComputesEachKeyOnceWhileItGrows) {
  Memo<std::uint64_t> memo;
  int computed = 0;
  for (int round = 0; round < 2; ++round) {
    for (std::uint64_t key = 0; key < 5000 << 12; key += 1 << 12) {
      ASSERT_EQ(memo.get(key, [&] { return ++computed, key + 1; }), key + 1);
    }
  }
  EXPECT_EQ(computed, 5000);
}

}  // namespace
}  // namespace memprof
