#include "wait_model_fixture.h"

namespace memprof::access {
namespace {

class UnseenAccess : public WaitModelTest {
 protected:
  static constexpr std::uint64_t kMissingCode = 0x10'0000;
  static constexpr std::uint64_t kHittingCode = 0x90'0000;
  static constexpr std::uint64_t kStack = 0x7fff'0000'0000;

  // Ticks fall evenly on `places` accesses, of which the first `missing` miss and the others hit. A
  // third of them start a burst. That sees the tick's own access if it is in a loop, and otherwise
  // the twenty that follow.
  void run(std::uint64_t places, std::uint64_t missing, bool in_loops, int ticks = kTicks) {
    const auto ip_of = [&](std::uint64_t place) {
      return (place < missing ? kMissingCode : kHittingCode) + 8 * place;
    };
    for (int index = 0; index < ticks; ++index) {
      const std::uint64_t place = random() % places;
      tick(ip_of(place), anywhere());
      for (int step = 0; index % 3 == 0 && step < (in_loops ? 1 : 20); ++step) {
        const std::uint64_t seen = in_loops ? place : random() % places;
        if (seen < missing) {
          miss(ip_of(seen), anywhere());
        } else if (in_loops) {
          hits(ip_of(seen), anywhere(), 100);
        }
      }
    }
  }
};

TEST_F(UnseenAccess, ManyLoopsWaitAsMuchAsAFewDo) {
  run(5000, 3000, true);
  EXPECT_NEAR(share(judged()), 0.6, 0.08);
}

TEST_F(UnseenAccess, CodeWithNoLoopsWaitsThoughOnlyItsMissesAreNoted) {
  run(30'000, 12'000, false);
  EXPECT_NEAR(share(judged()), 0.4, 0.08);
}

TEST_F(UnseenAccess, APhaseThatHitsGetsNoWaitFromOneThatMisses) {
  run(5000, 5000, true);
  run(5000, 0, true);
  const std::vector<Access> ticks = judged();
  EXPECT_GT(share(std::span(ticks).first(kTicks)), 0.9);
  EXPECT_LT(share(std::span(ticks).last(kTicks)), 0.02);
}

TEST_F(UnseenAccess, KeepsItsOwnPlaceAndDoesNotWaitFarFromEveryMiss) {
  for (std::uint64_t index = 0; index < 500; ++index) {
    run(5000, 5000, true, 3);
    tick(kOtherCode + index, kStack);
    tick(kLoad, anywhere(), {.op = abi::kOpStore});
  }
  std::size_t waiting_stores = 0;
  for (const Access& each : judged()) {
    EXPECT_TRUE(each.addr != kStack || each.amount == 0);
    EXPECT_EQ(each.origin, AddressOrigin::kOwn);
    if (each.ip == kLoad && each.amount != 0) {
      ++waiting_stores;
      EXPECT_EQ(each.cause, Cause::kRam);
      EXPECT_EQ(each.data_src & abi::kOpBits, abi::kOpStore);
      EXPECT_TRUE(each.is_unjudged);
    }
  }
  EXPECT_GT(waiting_stores, 100);
}

TEST_F(UnseenAccess, AnyNumberOfWorkersGivesTheSame) {
  run(5000, 3000, true);
  EXPECT_TRUE(std::ranges::equal(judged(1), judged(4), {}, &Access::cause, &Access::cause));
}

}  // namespace
}  // namespace memprof::access
