#include <array>
#include <cmath>
#include <map>

#include "wait_model_fixture.h"

namespace memprof::access {
namespace {

using testing::AllOf;
using testing::Field;

TEST_F(WaitModelTest, TicksSayHowMuchHoweverManyMissesWereTimed) {
  for (int index = 0; index < kTicks; ++index) {
    tick(index % 4 == 0 ? kOtherCode : kLoad, anywhere());
    miss(index % 100 == 0 ? kLoad : kOtherCode, anywhere());
  }
  std::map<std::uint64_t, WaitSum> by_ip;
  for (const Access& access : judged()) {
    by_ip[access.ip].add(access);
  }
  EXPECT_EQ(measure, Measure::kWait);
  const double beyond_l2 = kTicks * (1 - 11.0 / 300);
  EXPECT_NEAR(static_cast<double>(by_ip[kLoad].wait_ns) / kTickNs, beyond_l2 * 0.75, kTicks * 0.02);
  EXPECT_NEAR(static_cast<double>(by_ip[kOtherCode].wait_ns) / kTickNs, beyond_l2 * 0.25,
              kTicks * 0.02);
}

TEST_F(WaitModelTest, ASlowInstructionThatHitsOrAccessesNothingIsNoWait) {
  for (int index = 0; index < 100; ++index) {
    tick(kLoad, kSmall);
    tick(kOtherCode, 0, {.op = abi::kOpNone});
    hits(kLoad, kSmall, 500);
    miss(kOtherCode - 4, anywhere());
  }
  const WaitSum sum = sum_of(judged());
  EXPECT_EQ(sum.wait_ns, 0);
  EXPECT_EQ(sum.unjudged_ns, 0);
  EXPECT_EQ(sum.cpu_ns, 200 * kTickNs);
}

TEST_F(WaitModelTest, OfOneInstructionOnlyTheObjectThatMissesWaits) {
  for (int index = 0; index < 100; ++index) {
    tick(kLoad, kSmall + 8);
    tick(kLoad, anywhere());
    hits(kLoad, kSmall + 64, 40);
    miss(kLoad, anywhere());
  }
  std::vector<Access> ticks = judged();
  const auto large = std::ranges::partition(ticks, [](auto& each) { return each.addr < kLarge; });
  EXPECT_EQ(share({ticks.begin(), large.begin()}), 0);
  EXPECT_GT(share(large), 0.9);
}

TEST_F(WaitModelTest, ATickWithNoAddressIsSharedByCostAndBorrowsOne) {
  for (int index = 0; index < kTicks; ++index) {
    tick(kLoad, 0);
    hits(kLoad, kSmall, 49);  // a third of what the miss costs
    miss(kLoad, anywhere());
  }
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(ticks), 0.75, 0.04);
  for (const Access& access : ticks) {
    ASSERT_EQ(access.origin, AddressOrigin::kBorrowed);
    ASSERT_EQ(access.own_address(), 0);
    ASSERT_TRUE(access.amount == 0 || access.addr >= kLarge);
  }
}

TEST_F(WaitModelTest, APhaseThatHitsIsNotJudgedByOneThatMisses) {
  for (int index = 0; index < 400; ++index) {
    tick(kLoad, 0);
    if (index < 200) {
      hits(kLoad, kSmall, 1000);
    } else {
      miss(kLoad, anywhere());
    }
  }
  const std::vector<Access> ticks = judged();
  EXPECT_EQ(share(std::span(ticks).first(190)), 0);
  EXPECT_GT(share(std::span(ticks).last(170)), 0.9);
}

TEST_F(WaitModelTest, ATickThatTheRecorderCouldNotPlaceIsFoundByWhereItLanded) {
  for (int index = 0; index < 100; ++index) {
    tick(kLoad + 4, 0, {.op = 0});
    tick(kLoad + 8, 0, {.op = 0});
    miss(kLoad, anywhere());
  }
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(ticks), 0.49, 0.02);
  for (const Access& access : ticks) {
    ASSERT_TRUE(access.amount == 0 || (access.ip == kLoad && access.addr >= kLarge));
  }
}

TEST_F(WaitModelTest, AMissIsDividedBetweenTheLineAndTheTlb) {
  for (int index = 0; index < kTicks; ++index) {
    tick(kLoad, anywhere());
    miss(kLoad, anywhere(), 100);
  }
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(ticks, Cause::kRam), 0.74, 0.04);
  EXPECT_NEAR(share(ticks, Cause::kTlb), 0.25, 0.04);
}

TEST_F(WaitModelTest, PageWalksOverlapLessThanFetchesOfLines) {
  const auto add_gather = [&](std::uint32_t line, std::uint32_t walk) {
    for (int index = 0; index < kTicks; ++index) {
      tick(walk == 0 ? kLoad : kOtherCode, anywhere());
      note({.ip = walk == 0 ? kLoad : kOtherCode,
            .address = anywhere(),
            .data_src = source(TimedLevel::kRam),
            .line_cycles = line,
            .walk_cycles = walk,
            .interval = 8});
    }
  };
  add_gather(300, 0);
  add_gather(150, 150);
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(std::span(ticks).first(kTicks)), 0.863, 0.015);
  EXPECT_NEAR(share(std::span(ticks).last(kTicks)), 0.935, 0.015);
}

TEST_F(WaitModelTest, AHitInL3WaitsOnlyBeyondL2AndLessAfterAMispredictedBranch) {
  for (const std::uint64_t ip : {kLoad, kOtherCode}) {
    for (int index = 0; index < kTicks; ++index) {
      tick(ip, anywhere());
      note({.ip = ip,
            .address = anywhere(),
            .data_src = source(TimedLevel::kL3),
            .line_cycles = 30,
            .flags = ip == kLoad ? std::uint16_t{0} : StallEvidence::kRestarted});
    }
  }
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(std::span(ticks).first(kTicks)), 19.0 / 30, 0.03);
  EXPECT_NEAR(share(std::span(ticks).last(kTicks)), 19.0 / 37, 0.03);
}

TEST_F(WaitModelTest, TheWorkOfALongLoopIsNotTakenFromItsScan) {
  for (int index = 0; index < kTicks; ++index) {
    tick(kLoad, anywhere());
    note({.ip = kLoad,
          .address = anywhere(),
          .data_src = source(TimedLevel::kStreaming),
          .line_cycles = 180,
          .stride = 128,
          .interval = 20});
  }
  EXPECT_NEAR(share(judged()), 0.9, 0.03) << "that work has ticks of its own";
}

class ScatteredStores : public WaitModelTest {
 protected:
  // Each burst has 10 stores that miss and 10 that hit, 8 instructions apart.
  double wait_share(TimedLevel level, std::uint32_t latency, std::uint16_t work_cycles) {
    const abi::ScanDetail loop{
        .work = static_cast<std::uint16_t>(work_cycles * abi::ScanDetail::kWorkInCycle)};
    for (int index = 0; index < kTicks; ++index) {
      tick(kLoad, 0, {.op = abi::kOpStore});
      for (const bool misses : {true, false}) {
        note({.ip = kLoad,
              .address = anywhere(),
              .data_src = source(misses ? level : TimedLevel::kL1OrL2, abi::kOpStore),
              .line_cycles = misses ? latency : 0,
              .executions = 10,
              .interval = 16,
              .scan = loop});
      }
    }
    return share(judged());
  }
};

TEST_F(ScatteredStores, DoNotWaitWhileTheLoopsWorkIsSlower) {
  EXPECT_EQ(wait_share(TimedLevel::kL3, 48, 4), 0);
}

TEST_F(ScatteredStores, WaitAsFarAsTheyAreSlowerThanTheWork) {
  // With room for 16 misses, two stores take 20 ticks of the clock, beside work of 6.
  EXPECT_NEAR(wait_share(TimedLevel::kRam, 320, 4), 0.7, 0.03);
}

TEST_F(ScatteredStores, WaitLessOnACoreWithMoreRoomForMisses) {
  builder.settings.level_times = {.ram_median = 320, .skipping_scan = 10'000};
  EXPECT_NEAR(wait_share(TimedLevel::kRam, 320, 4), 0.41, 0.04);
}

TEST_F(WaitModelTest, AScanWaitsOnlyByWhatItsFirstVisitToALineAdds) {
  // Each of eight visits gets a tick, and the first gets eight more.
  for (int index = 0; index < kTicks; ++index) {
    const std::uint64_t line = kLarge + 4096 * static_cast<std::uint64_t>(index);
    tick(kLoad, line + 8 * static_cast<std::uint64_t>(std::max(index % 16 - 8, 0)));
    note({.ip = kLoad, .address = line, .data_src = source(TimedLevel::kStreaming), .stride = 8});
  }
  EXPECT_NEAR(share(judged(), Cause::kBandwidth), 0.5 * std::sqrt(0.5), 0.04);
}

TEST_F(WaitModelTest, AScanOfStoresWaitsOnlyIfItsInstructionsOutrunMemory) {
  for (int index = 0; index < kTicks; ++index) {
    const bool is_slow_code = index % 2 == 0;
    const std::uint64_t ip = is_slow_code ? kOtherCode : kLoad;
    tick(ip, anywhere(), {.op = abi::kOpStore});
    note({.ip = ip,
          .address = anywhere(),
          .data_src = source(TimedLevel::kStreaming, abi::kOpStore),
          .stride = 8,
          .interval = static_cast<std::uint16_t>(is_slow_code ? 40 : 4)});
  }
  std::vector<Access> ticks = judged();
  const auto slow = std::ranges::partition(ticks, [](auto& each) { return each.ip == kLoad; });
  EXPECT_NEAR(share({ticks.begin(), slow.begin()}, Cause::kBandwidth), 0.5, 0.1);
  EXPECT_LT(share(slow), 0.04);
}

TEST_F(WaitModelTest, AStoreThatQueuesBehindASlowOneGivesItTheWait) {
  for (int index = 0; index < 200; ++index) {
    tick(kOtherCode, kSmall, {.op = abi::kOpStore});
    hits(kOtherCode, kSmall, 10);
    note({.ip = kLoad,
          .address = kLarge,
          .data_src = source(TimedLevel::kOtherCoreOrRam, abi::kOpStore),
          .waiting_ip = kOtherCode,
          .line_cycles = 400,
          .executions = 10});
  }
  const std::vector<Access> ticks = judged();
  EXPECT_GT(share(ticks, Cause::kOtherCore), 0.6);
  for (const Access& access : ticks) {
    ASSERT_EQ(access.addr, access.amount != 0 ? kLarge : kSmall);
    ASSERT_EQ(access.ip, access.amount != 0 ? kLoad : kOtherCode);
  }
}

TEST_F(WaitModelTest, APageFaultIsWaitAndAnAccessNeverSeenWidensTheError) {
  miss(kLoad, anywhere());
  for (int index = 0; index < 1000; ++index) {
    tick(kOtherCode, kSmall);
  }
  tick(kOtherCode, kLarge, {.op = abi::kOpStore, .dtlb = abi::kTlbMiss | abi::kTlbFault});
  const WaitSum sum = sum_of(judged());
  EXPECT_EQ(sum.wait_ns, kTickNs);
  EXPECT_EQ(sum.largest_cause(), Cause::kPageFault);
  EXPECT_EQ(sum.unjudged_ns, 1000 * kTickNs);
  EXPECT_GT(sum.error_ns(sum), 100 * kTickNs);
}

TEST_F(WaitModelTest, AReleasedRecordingIsJudgedByItsSamplesLessWhatTheTickEvicted) {
  use("probe");
  for (int index = 0; index < 300; ++index) {
    tick(kOtherCode, 0);
    sample(kOtherCode, source(index % 3 == 0 ? TimedLevel::kL3 : TimedLevel::kL1OrL2), 45);
    tick(kLoad, 0);
    sample(kLoad, source(TimedLevel::kL3), 45);
  }
  const std::vector<Access> ticks = judged();
  EXPECT_EQ(measure, Measure::kWait);
  EXPECT_NEAR(share(ticks, Cause::kL3), 0.45, 0.04);
  for (const Access& access : ticks) {
    ASSERT_TRUE(access.amount == 0 || access.ip == kLoad);
  }
}

TEST_F(WaitModelTest, HardwareGivesEachSourceItsCause) {
  use("intel");
  const auto at = [](std::uint8_t level, abi::DataSource more = {}) {
    more.op = abi::kOpLoad;
    more.lvl = abi::kLvlHit;
    more.lvl_num = level;
    return more.pack();
  };
  const std::vector<std::pair<std::uint64_t, Cause>> cases{
      {test::kLoadFromL2, Cause::kNone},
      {test::kLoadFromL3, Cause::kL3},
      {test::kLoadFromRam, Cause::kRam},
      {at(abi::kLvlNumRam, {.remote = true}), Cause::kRemote},
      {at(abi::kLvlNumL3, {.snoop = abi::kSnoopHitModified}), Cause::kOtherCore},
      {at(abi::kLvlNumFillBuffer), Cause::kBandwidth},
      {at(abi::kLvlNumL1, {.dtlb = abi::kTlbMiss | abi::kTlbL2}), Cause::kTlb},
      {at(abi::kLvlNumCxl), Cause::kRemote},
      {at(abi::kLvlNumIo), Cause::kUnknown}};
  for (std::size_t index = 0; index < 20 * cases.size(); ++index) {
    tick(kLoad + index % cases.size() * 64, 0);
    sample(kLoad + index % cases.size() * 64, cases[index % cases.size()].first, 400);
  }
  std::map<std::uint64_t, WaitSum> by_ip;
  for (const Access& access : judged()) {
    by_ip[access.ip].add(access);
  }
  for (std::size_t index = 0; index < cases.size(); ++index) {
    EXPECT_EQ(by_ip[kLoad + index * 64].largest_cause(), cases[index].second) << index;
  }
}

TEST_F(WaitModelTest, TheTimerCountsEveryTickThatMayFollowAnAccess) {
  use("timer");
  tick(kLoad, 0);
  note({.ip = kLoad,
        .address = kLarge,
        .data_src = source(TimedLevel::kNone),
        .flags = StallEvidence::kNextOfChase});
  tick(kOtherCode, 0, {.op = 0});
  tick(kOtherCode, 0, {.op = abi::kOpNone});
  const std::vector<Access> ticks = judged();
  EXPECT_EQ(measure, Measure::kWaitBound);
  EXPECT_THAT(ticks, testing::ElementsAre(
                         AllOf(Field(&Access::cause, Cause::kUnknown), Field(&Access::addr, kLarge),
                               testing::Property(&Access::place, 0)),
                         Field(&Access::cause, Cause::kUnknown), Field(&Access::amount, 0)));
}

TEST_F(WaitModelTest, AnyNumberOfWorkersGivesTheSame) {
  use("intel");
  for (int index = 0; index < 3 * kTicks; ++index) {
    tick(kLoad, index % 2 == 0 ? 0 : anywhere());
    sample(kLoad, random() % 8 == 0 ? test::kLoadFromL3 : test::kLoadFromL1, 30 + random() % 9);
  }
  EXPECT_TRUE(std::ranges::equal(judged(1), judged(3), [](const Access& one, const Access& other) {
    return one.cause == other.cause && one.addr == other.addr;
  }));
}

TEST(WaitError, IsWiderWhereAScanAndItsWorkShareTheTime) {
  const auto error_of = [](Cause cause) {
    WaitSum sum;
    for (int index = 0; index < 10'000; ++index) {
      Access tick;
      tick.cpu_ns = kTickNs;
      tick.cause = index % 2 == 0 ? cause : Cause::kNone;
      tick.amount = index % 2 == 0 ? kTickNs : 0;
      sum.add(tick);
    }
    return static_cast<double>(sum.error_ns(sum)) / static_cast<double>(sum.cpu_ns);
  };
  EXPECT_NEAR(error_of(Cause::kRam), 0.05, 0.005);
  EXPECT_NEAR(error_of(Cause::kBandwidth), 0.2, 0.01);
}

TEST(WaitError, CoversTheTruthNineteenTimesInTwenty) {
  std::mt19937 random(1);
  for (const double truth : {0.01, 0.1, 0.5}) {
    int covered = 0;
    for (int trial = 0; trial < 400; ++trial) {
      WaitSum sum;
      for (int index = 0; index < 250; ++index) {
        Access tick;
        tick.cpu_ns = kTickNs;
        tick.cause = std::bernoulli_distribution(truth)(random) ? Cause::kRam : Cause::kNone;
        tick.amount = tick.cause == Cause::kRam ? kTickNs : 0;
        sum.add(tick);
      }
      const double miss =
          static_cast<double>(sum.wait_ns) - truth * static_cast<double>(sum.cpu_ns);
      covered += std::abs(miss) <= static_cast<double>(sum.error_ns(sum)) ? 1 : 0;
      ASSERT_LT(sum.error_ns(sum), sum.cpu_ns / 10);
    }
    EXPECT_GE(covered, 376) << truth;
  }
}

}  // namespace
}  // namespace memprof::access
