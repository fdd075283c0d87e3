// How many objects a stack allocated, and how many were alive at once.

#include <gtest/gtest.h>

#include "matcher_session.h"

namespace memprof::test {
namespace {

// One stack, whose first object is sampled.
class Counting : public testing::Test {
 protected:
  Counting() {
    session.log(1, HeapKind::kStack, {1, 0x1000});
    session.log(10, HeapKind::kAllocate, {64, 16});
    session.matcher.add_sample({kPid, 64, 15});
  }

  void count_kind(std::uint64_t time, std::uint16_t kind, const Log& sums, bool is_final = false) {
    put(session.rings[0], {HeapKind::kKindCount, is_final, kind, kPid, time}, sums);
  }

  // Allocations, their bytes, live objects, their bytes, and whether those are exact.
  Log counts() {
    session.finish();
    const perfdata::HeapCounts found = session.notes.stacks.at(0).counts.value();
    return {found.allocations, found.allocated_bytes, found.live_objects, found.live_bytes,
            found.is_exact};
  }

  Session session;
};

TEST_F(Counting, ThePeakIsFoundLongAfterTheLastSample) {
  session.log(20, HeapKind::kAllocate, {128, 16});
  session.log(30, HeapKind::kRelease, {64});
  session.log(900'000, HeapKind::kAllocate, {256, 100});
  session.log(900'001, HeapKind::kRelease, {256});
  EXPECT_EQ(counts(), (Log{3, 132, 2, 116, 1}));
}

TEST_F(Counting, AChildsCopiesAndReleasesAreNotItsParents) {
  session.log(20, HeapKind::kForkBegin, {1});
  session.log(21, HeapKind::kForkEnd, {1});
  session.log(22, HeapKind::kForked, {1, kPid}, kPid + 1);
  session.log(23, HeapKind::kRelease, {64}, kPid + 1);
  session.log(30, HeapKind::kAllocate, {128, 16});
  EXPECT_EQ(counts(), (Log{2, 32, 2, 32, 1}));
}

TEST_F(Counting, ALostReleaseCannotRaiseThePeak) {
  session.pass(50);
  session.dropped = 1;
  session.pass(60);
  session.log(70, HeapKind::kAllocate, {128, 16});
  EXPECT_EQ(counts(), (Log{1, 16, 1, 16, 0}));
}

TEST_F(Counting, SkippedAllocationsLeaveALowerBound) {
  session.log(20, HeapKind::kUnlogged, {1020, 0});
  EXPECT_EQ(counts(), (Log{1, 16, 1, 16, 0}));
}

TEST_F(Counting, DeferredBlocksAreExactIfAllWereSeenAlive) {
  session.log(20, HeapKind::kKind, {2, 16, 0});
  count_kind(30, 2, {99, 0});
  count_kind(40, 2, {99, 99}, true);
  EXPECT_EQ(counts(), (Log{100, 1600, 100, 1600, 1}));
}

TEST_F(Counting, KindsThatAreCountedTogetherMakeNoPeakBetweenThem) {
  session.log(20, HeapKind::kKind, {2, 16, 0});
  session.log(20, HeapKind::kKind, {3, 8, 0});
  count_kind(30, 3, {10, 0});
  count_kind(40, 2, {9, 0}, true);
  count_kind(40, 3, {10, 10}, true);
  EXPECT_EQ(counts(), (Log{20, 240, 10, 160, 0}));
}

TEST_F(Counting, AStackSaysHowMuchItSharesWithUnsampledOnes) {
  session.log(20, HeapKind::kStack, {2, 0x1000});
  session.log(21, HeapKind::kAllocate, {128, 16});
  session.finish();
  EXPECT_EQ(session.notes.stacks.at(0).counts.value().shared_depth, 1);
}

}  // namespace
}  // namespace memprof::test
