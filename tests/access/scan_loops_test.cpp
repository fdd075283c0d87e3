#include "wait_model_fixture.h"

// A loop's wait, where its ticks and the costs of its scan disagree.
namespace memprof::access {
namespace {

class ScanningLoop : public WaitModelTest {
 protected:
  static constexpr std::uint64_t kWork = kLoad + 16;
  static constexpr std::uint32_t kRamCycles = 190;  // so a line takes 9 cycles
  static constexpr std::uint32_t kL3Cycles = 26;

  struct Loop {
    int percent_on_access;
    std::uint32_t work_cycles;
    std::uint32_t latency = kRamCycles;
    std::uint8_t op = abi::kOpLoad;
    std::int32_t stride = 64;
    std::uint16_t rehearsed_line = 0;  // where a hit took 100
    int bursts_for_rehearsal = 1;
    TimedLevel level = TimedLevel::kStreaming;
    std::uint64_t offset = 0;  // of its array
  };

  void add(const Loop& loop) {
    for (int index = 0; index < kTicks; ++index) {
      if (index % 100 < loop.percent_on_access) {
        tick(kLoad, anywhere() + loop.offset, {.op = loop.op});
      } else {
        tick(kWork, 0, {.op = abi::kOpNone});
      }
      const bool is_rehearsed = index % loop.bursts_for_rehearsal == 0;
      note({.ip = kLoad,
            .address = anywhere() + loop.offset,
            .data_src = source(loop.level, loop.op),
            .line_cycles = loop.latency,
            .executions = 16,
            .stride = loop.stride,
            .interval = 30,
            .scan = {.work = static_cast<std::uint16_t>(loop.work_cycles *
                                                        abi::ScanDetail::kWorkInCycle),
                     .code_after = 32,
                     .line_time = is_rehearsed ? loop.rehearsed_line : std::uint16_t{0},
                     .hit_time = 100}});
    }
  }

  double wait_of(const Loop& loop) {
    add(loop);
    return share(judged());
  }
};

TEST_F(ScanningLoop, WaitsOnTheWorkThatNeedsALateLineToo) {
  add({.percent_on_access = 55, .work_cycles = 4});
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(ticks, Cause::kBandwidth), 0.68, 0.04);
  for (const Access& access : ticks) {
    ASSERT_TRUE(access.amount == 0 || (access.ip == kLoad && access.addr >= kLarge));
  }
}

TEST_F(ScanningLoop, DoesNotWaitIfNoLoadIsEverLate) {
  EXPECT_EQ(wait_of({.percent_on_access = 0, .work_cycles = 4}), 0);
}

TEST_F(ScanningLoop, WaitsForItsStoresWhereverTheTicksFall) {
  EXPECT_NEAR(wait_of({.percent_on_access = 0, .work_cycles = 4, .op = abi::kOpStore}), 0.74, 0.04);
}

TEST_F(ScanningLoop, BarelyWaitsIfItsWorkIsSlowerThanItsLines) {
  EXPECT_LT(wait_of({.percent_on_access = 100, .work_cycles = 8, .latency = kL3Cycles}), 0.07);
}

TEST_F(ScanningLoop, TakesItsLinesFromRamAsFastAsCalibrationDid) {
  builder.settings.level_times = {.l3_limit = 100, .dense_scan = 4000, .skipping_scan = 9000};
  // Lines of 4 ticks of the clock, beside work of 3.
  EXPECT_NEAR(wait_of({.percent_on_access = 40, .work_cycles = 4}), 0.4, 0.04);
}

TEST_F(ScanningLoop, TakesLinesThatItSkipsToAsFastAsCalibrationDid) {
  builder.settings.level_times = {.l3_limit = 100, .dense_scan = 4000, .skipping_scan = 30'000};
  EXPECT_NEAR(wait_of({.percent_on_access = 60, .work_cycles = 4, .stride = 256}), 0.9, 0.03);
}

TEST_F(ScanningLoop, TakesItsLinesFromL3FasterThanFromRam) {
  builder.settings.level_times = {.l3_limit = 100, .dense_scan = 9000, .skipping_scan = 9000};
  EXPECT_LT(wait_of({.percent_on_access = 100, .work_cycles = 8, .latency = kL3Cycles}), 0.07);
}

TEST_F(ScanningLoop, IsJudgedByItsTicksIfTheCostsAllowThem) {
  EXPECT_NEAR(wait_of({.percent_on_access = 40, .work_cycles = 30, .stride = 400}), 0.36, 0.03);
}

TEST_F(ScanningLoop, WaitsAsItsRehearsalsDidWhateverItsCostsSay) {
  EXPECT_NEAR(wait_of({.percent_on_access = 95, .work_cycles = 2, .rehearsed_line = 125}), 0.2,
              0.03);
}

TEST_F(ScanningLoop, TakesAnotherBurstsRehearsalWhereItHasNone) {
  EXPECT_NEAR(wait_of({.percent_on_access = 95,
                       .work_cycles = 2,
                       .rehearsed_line = 125,
                       .bursts_for_rehearsal = 7}),
              0.2, 0.03);
}

TEST_F(ScanningLoop, IsHeldToItsRehearsalsWhereNoPrefetcherFollowedIt) {
  add({.percent_on_access = 95,
       .work_cycles = 2,
       .stride = 8000,
       .rehearsed_line = 200,
       .level = TimedLevel::kRam});
  const std::vector<Access> ticks = judged();
  EXPECT_NEAR(share(ticks), 0.5, 0.04);
  EXPECT_EQ(share(ticks, Cause::kRam), share(ticks));
}

TEST_F(ScanningLoop, KeepsTheRehearsalsOfACachedArrayApartFromThoseOfOneInRam) {
  add({.percent_on_access = 95, .work_cycles = 2, .rehearsed_line = 100});
  add({.percent_on_access = 95, .work_cycles = 2, .rehearsed_line = 1000, .offset = 1U << 30});
  const std::vector<Access> ticks = judged();
  EXPECT_EQ(share(std::span(ticks).first(kTicks)), 0);
  EXPECT_NEAR(share(std::span(ticks).subspan(kTicks)), 0.9, 0.03);
}

TEST_F(ScanningLoop, GivesNoWaitToOtherCodeOrToATimeWhenItHit) {
  add({.percent_on_access = 30, .work_cycles = 4, .op = abi::kOpStore});
  for (int index = 0; index < 200; ++index) {
    tick(kWork, 0, {.op = abi::kOpNone});
    hits(kLoad, kSmall, 500);
  }
  for (int index = 0; index < 200; ++index) {
    tick(kLoad + 33, 0, {.op = abi::kOpNone});
  }
  add({.percent_on_access = 30, .work_cycles = 4, .op = abi::kOpStore});
  const std::vector<Access> ticks = judged();
  EXPECT_GT(share(std::span(ticks).first(kTicks)), 0.7);
  EXPECT_EQ(share(std::span(ticks).subspan(kTicks, 400)), 0);
}

TEST_F(ScanningLoop, IsTheSameWithAnyNumberOfWorkers) {
  add({.percent_on_access = 55, .work_cycles = 4});
  EXPECT_TRUE(std::ranges::equal(judged(1), judged(3), {}, &Access::amount, &Access::amount));
}

}  // namespace
}  // namespace memprof::access
