#include "memprof/base/parallel.h"

#include <atomic>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <gmock/gmock.h>

#include "memprof/base/memo.h"
#include "memprof/base/ordered_jobs.h"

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

TEST(OrderedJobs, EndInOrderAndFewAreEverPending) {
  constexpr std::size_t kMostPending = 5;
  std::vector<std::size_t> expected(300);
  std::iota(expected.begin(), expected.end(), 0);
  for (const unsigned workers : {1U, 2U, 8U}) {
    std::vector<std::size_t> ended;
    std::vector<std::atomic<int>> running(workers);
    OrderedJobs jobs(workers, kMostPending);
    for (const std::size_t index : expected) {
      jobs.add(OrderedJobs::Job([&, index](unsigned worker) {
        EXPECT_EQ(++running.at(worker), 1);
        std::this_thread::sleep_for(std::chrono::microseconds(index % 7 == 0 ? 200 : 0));
        --running.at(worker);
        return [&, index] { ended.push_back(index); };
      }));
      ASSERT_LE(index + 1 - ended.size(), kMostPending);
    }
    jobs.finish();
    EXPECT_EQ(ended, expected);
  }
}

TEST(OrderedJobs, AFailureComesInItsTurn) {
  for (const unsigned workers : {1U, 4U}) {
    int ended = 0;
    const auto fail_from_seven = [&] {
      OrderedJobs jobs(workers, 3);
      for (int index = 0; index < 100; ++index) {
        jobs.add(OrderedJobs::Job([&, index](unsigned /*worker*/) {
          if (index >= 7) {
            throw std::runtime_error(std::to_string(index));
          }
          return [&] { ++ended; };
        }));
      }
    };
    EXPECT_THAT(fail_from_seven, testing::ThrowsMessage<std::runtime_error>(testing::StrEq("7")));
    EXPECT_EQ(ended, 7);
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
