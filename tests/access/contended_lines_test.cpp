#include <array>
#include <map>

#include "wait_model_fixture.h"

namespace memprof::access {
namespace {

class ContendedLine : public WaitModelTest {
 protected:
  // The wait of threads that do nothing but atomics on one line, which a third of the bursts see.
  double share_of_atomics(std::uint64_t locked_hit, std::uint32_t threads, std::uint32_t latency,
                          std::uint32_t in_burst = 500, std::uint16_t work_cycles = 0) {
    builder.records = {};
    builder.settings.level_times = {.locked_hit = locked_hit};
    for (std::uint32_t index = 0; index < kTicks; ++index) {
      for (thread = 0; thread < threads; ++thread) {
        tick(kLoad, kSmall);
      }
      const bool is_seen = index % 3 == 0;
      note({.tid = index / 3 % threads,
            .ip = kLoad,
            .address = kSmall,
            .data_src = runahead::data_source_word(
                abi::kOpLoad, is_seen ? TimedLevel::kOtherCoreOrRam : TimedLevel::kL1OrL2, true),
            .line_cycles = is_seen ? latency : 0,
            .executions = in_burst,
            .scan = {.work =
                         static_cast<std::uint16_t>(work_cycles * abi::ScanDetail::kWorkInCycle)}});
    }
    return share(judged(), Cause::kOtherCore);
  }
};

TEST_F(ContendedLine, ALineIsContendedBetweenTheBurstsThatSawItSo) {
  constexpr int kHalf = kTicks / 2;
  for (int index = 0; index < kTicks; ++index) {
    tick(kLoad, kSmall);
    tick(kOtherCode, kLarge);
    hits(kOtherCode, kLarge, 100);
    if (index < kHalf && index % 20 == 0) {
      note({.ip = kLoad,
            .address = kSmall,
            .data_src = source(TimedLevel::kOtherCoreOrRam),
            .line_cycles = 100,
            .executions = 100});
    } else {
      hits(kLoad, kSmall, 100);
    }
  }
  std::vector<Access> ticks = judged();
  EXPECT_EQ(
      std::erase_if(ticks,
                    [](const Access& each) { return each.ip == kOtherCode && each.amount == 0; }),
      kTicks);
  EXPECT_GT(share(std::span(ticks).first(kHalf), Cause::kOtherCore), 0.95);
  EXPECT_LT(share(std::span(ticks).last(kHalf)), 0.02);
}

// The first is what the probe and twin runs gave on Zen 1.
TEST_F(ContendedLine, AContendedAtomicWaitsLongerWhereALoneOneIsCheap) {
  EXPECT_NEAR(share_of_atomics(18, 2, 230), 0.68, 0.07);
  EXPECT_GT(share_of_atomics(5, 2, 230), 0.84);
}

TEST_F(ContendedLine, AnAtomicWaitsForEachThreadThatCanRunBesideIt) {
  builder.features.online_cpu_count = 64;
  EXPECT_GT(share_of_atomics(18, 16, 230), 15.0 / 16);
  builder.features.online_cpu_count = 2;
  EXPECT_NEAR(share_of_atomics(18, 16, 230), share_of_atomics(18, 2, 230), 0.01);
}

TEST_F(ContendedLine, ALoopsArithmeticHidesAsMuchOfAnAtomicsWaitAsItLasts) {
  // Each operation takes 32 ticks of the clock, and 36 cycles of work take 27.
  EXPECT_NEAR(share_of_atomics(7, 2, 81, 500, 4), 25.0 / 32, 0.04);
  EXPECT_NEAR(share_of_atomics(7, 2, 81, 500, 36), 5.0 / 32 / 0.6, 0.07);
}

TEST_F(ContendedLine, AnAtomicAmongOtherWorkWaitsForItsLineEachTime) {
  EXPECT_NEAR(share_of_atomics(18, 2, 400, 2), 400.0 / 418, 0.02);
}

TEST_F(ContendedLine, AnAtomicThatHasTheLineToItselfBetweenContendedPhasesDoesNotWait) {
  for (int index = 0; index < kTicks; ++index) {
    const bool is_alone = index / 10 % 2 == 0;
    const std::uint64_t ip = is_alone ? kOtherCode : kLoad;
    tick(ip, kSmall);
    note({.ip = ip,
          .address = kSmall,
          .data_src = runahead::data_source_word(
              abi::kOpLoad, is_alone ? TimedLevel::kL1OrL2 : TimedLevel::kOtherCoreOrRam, true),
          .line_cycles = is_alone ? 0U : 230U,
          .executions = 500});
  }
  std::map<std::uint64_t, WaitSum> by_ip;
  for (const Access& access : judged()) {
    by_ip[access.ip].add(access);
  }
  EXPECT_GT(by_ip[kLoad].wait_ns, by_ip[kLoad].cpu_ns / 2);
  EXPECT_EQ(by_ip[kOtherCode].wait_ns, 0);
}

TEST_F(ContendedLine, ALineIsNotContendedWhileItsRivalSleeps) {
  const auto is_alone = [](std::uint64_t time) { return time / kTickNs % 3 == 0; };
  for (int index = 0; index < kTicks; ++index) {
    for (thread = 0; thread < (thread != 0 && is_alone(now) ? 1 : 2); ++thread) {
      tick(kLoad, kSmall);
      const bool is_seen = !is_alone(now) && index % 2 == 0;
      note({.tid = thread,
            .ip = kLoad,
            .address = kSmall,
            .data_src = source(is_seen ? TimedLevel::kOtherCoreOrRam : TimedLevel::kL1OrL2),
            .line_cycles = is_seen ? 100U : 0U,
            .executions = 100});
    }
  }
  std::array<std::vector<Access>, 2> ticks;
  for (const Access& each : judged()) {
    ticks.at(is_alone(each.time) ? 1 : 0).push_back(each);
  }
  EXPECT_GT(share(ticks[0], Cause::kOtherCore), 0.95);
  EXPECT_EQ(share(ticks[1]), 0);
}

}  // namespace
}  // namespace memprof::access
