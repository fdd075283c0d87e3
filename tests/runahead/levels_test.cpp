#include <sched.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>

#include <gmock/gmock.h>

#include "burst_fixture.h"
#include "memprof/runahead/guarded.h"
#include "runahead/measuring/contention.h"
#include "runahead/measuring/thresholds.h"
#include "runahead/measuring/timing.h"
#include "support/skip.h"

namespace memprof::runahead {
namespace {

using Times = std::vector<std::uint32_t>;

// Runs of equal times, as {count, cycles}.
Times times_of(std::initializer_list<std::pair<std::size_t, std::uint32_t>> runs) {
  Times times;
  for (const auto& [count, cycles] : runs) {
    times.insert(times.end(), count, cycles);
  }
  return times;
}

TEST(Thresholds, LevelsThatAreApartGetOneLabelEachDespiteStragglers) {
  const Times l2 = times_of({{50, 10}, {47, 16}, {3, 400}});
  const Times l3 = times_of({{15, 12}, {30, 60}, {30, 80}, {25, 230}});
  const Times ram = times_of({{50, 200}, {48, 260}, {2, 9000}});
  const Thresholds found = choose_thresholds({l2, l3, ram}).value();
  EXPECT_EQ(level_of(found, 24), TimedLevel::kL1OrL2);
  EXPECT_EQ(level_of(found, 56), TimedLevel::kL3);
  EXPECT_EQ(level_of(found, 110), TimedLevel::kL3);
  EXPECT_EQ(level_of(found, 190), TimedLevel::kRam);
  EXPECT_EQ(level_of(found, 700), TimedLevel::kRam);
  EXPECT_EQ(level_of(found, 9000), TimedLevel::kNone);
  EXPECT_EQ(found.l2, found.l2_or_l3);
  EXPECT_EQ(found.l3, found.l3_or_ram);
}

TEST(Thresholds, LevelsThatOverlapAreBothGiven) {
  const Times l2 = times_of({{65, 4}, {35, 34}});
  const Times l3 = times_of({{55, 34}, {45, 64}});
  const Times ram = times_of({{50, 274}, {50, 334}});
  const Thresholds found = choose_thresholds({l2, l3, ram}).value();
  EXPECT_EQ(level_of(found, 4), TimedLevel::kL1OrL2);
  EXPECT_EQ(level_of(found, 34), TimedLevel::kL2OrL3);
  EXPECT_EQ(level_of(found, 64), TimedLevel::kL3);
  EXPECT_EQ(level_of(found, 274), TimedLevel::kRam);
}

TEST(Thresholds, AnL3ThatKeptNothingIsNeverClaimed) {
  const Times l2 = times_of({{100, 12}});
  const Times ram = times_of({{50, 200}, {50, 260}});
  const Thresholds found = choose_thresholds({l2, ram, ram}).value();
  EXPECT_EQ(level_of(found, 14), TimedLevel::kL1OrL2);
  EXPECT_EQ(level_of(found, 90), TimedLevel::kL3OrRam);
  EXPECT_EQ(level_of(found, 400), TimedLevel::kRam);
}

TEST(Thresholds, ThereAreNoneWhereEveryLoadTakesAsLong) {
  const Times same = times_of({{60, 4}, {40, 20}});
  EXPECT_FALSE(choose_thresholds({same, same, same}));
}

TEST(Trials, OnesThatWereSpoiltDoNotMoveTheLimits) {
  const LevelCycles usual{{27, 27, 167, 167, 2300}, 13, 41, 289};
  const LevelCycles blurred{{28, 77, 159, 159, 2184}, 20, 41, 273};
  const LevelCycles calls_l2_a_miss{{3, 40, 167, 167, 2300}, 13, 41, 289};
  const LevelCycles calls_ram_a_hit{{27, 423, 423, 423, 2300}, 13, 41, 289};
  EXPECT_FALSE(is_sound(calls_l2_a_miss) || is_sound(calls_ram_a_hit));
  const Thresholds found = combine_trials(std::vector{calls_l2_a_miss, calls_l2_a_miss, blurred,
                                                      usual, calls_ram_a_hit, blurred, usual})
                               .thresholds;
  EXPECT_EQ(std::tie(found.l2, found.l2_or_l3, found.l3), std::tuple(27, 27, 167));
}

TEST(ClassifyClock, GoesByItsStepAndNotByJitterOrInterruptions) {
  const auto classify = [](double step) {
    Times intervals;
    for (std::uint32_t wait = 60; wait < 300; ++wait) {
      const double jitter = step > 2 ? wait % 2 : 0;
      intervals.push_back(static_cast<std::uint32_t>(std::floor(wait / step) * step + jitter));
    }
    intervals.insert(intervals.end(), {4000, 9000, 70'000});
    std::ranges::sort(intervals);
    return classify_clock(intervals);
  };
  EXPECT_EQ(classify(1), Clock::kFine);
  EXPECT_EQ(classify(2), Clock::kFine);
  EXPECT_EQ(classify(24.5), Clock::kCoarse);
  EXPECT_EQ(classify(43), Clock::kCoarse);
}

SNIPPET(scan_by_step, "1: add (%rdi), %al; add %rsi, %rdi; jmp 1b");
SNIPPET(scan_with_much_work, "1: add (%rdi), %al; inc %rdi; .rept 60; nop; .endr; jmp 1b");
SNIPPET(scan_by_bytes, "1: add (%rdi), %al; inc %rdi; .rept 10; nop; .endr; jmp 1b");
SNIPPET(follow_pointers, "1: mov (%rdi), %rdi; nop; nop; jmp 1b");
SNIPPET(follow_and_prefetch, "1: prefetcht0 (%rdi); mov (%rdi), %rdi; nop; jmp 1b");
SNIPPET(pop_for_ever, "1: pop %rax; jmp 1b");
SNIPPET(add_atomically, "1: lock incq (%rdi); jmp 1b");

class Labels : public BurstFixture {
 protected:
  static constexpr std::size_t kBytes = 32 << 20;
  static constexpr std::size_t kNodes = 512;

  // A cycle through one line of each of kNodes pages, in a random order.
  std::vector<std::uint64_t*> link_nodes() {
    std::mt19937 random(1);
    std::vector<std::uint64_t*> nodes;
    nodes.reserve(kNodes);
    for (std::size_t i = 0; i < kNodes; ++i) {
      nodes.push_back(data.data<std::uint64_t>() + 512 * i + 8 * (random() % 64));
    }
    std::ranges::shuffle(nodes, random);
    for (std::size_t i = 0; i < kNodes; ++i) {
      *nodes[i] = reinterpret_cast<std::uint64_t>(nodes[(i + 1) % kNodes]);
    }
    return nodes;
  }

  Mapping data{kBytes};
};

// In these, every load times as a hit, as a prefetched one does.
TEST_F(Labels, AScanIsStreamingAndHasNoLatency) {
  std::uint64_t start = data.address();
  for (const std::int64_t step : {8, 64, -64, 1000, 4096}) {
    start += 4 << 20;
    const Burst burst = run(scan_by_step, start, static_cast<std::uint64_t>(step));
    EXPECT_EQ(share_at(burst.accesses, TimedLevel::kStreaming), 1) << step;
    EXPECT_THAT(burst.accesses, testing::Each(testing::Field(&PickedAccess::latency_cycles, 0)));
  }
}

TEST_F(Labels, SoIsOneThatMovesTooSlowlyForOneBurstToShow) {
  Burst burst;
  for (std::uint64_t tick = 0; tick < 5; ++tick) {
    burst = run(scan_with_much_work, data.address() + tick * 100'000);
  }
  EXPECT_EQ(share_at(burst.accesses, TimedLevel::kStreaming), 1);
}

TEST_F(Labels, SoIsOneThatFillsItsBurstWhereverEarlierBurstsFoundIt) {
  for (const std::uint64_t mebibytes : {9U, 1U, 20U, 5U}) {
    const Burst burst = run(scan_by_bytes, data.address() + (mebibytes << 20));
    EXPECT_EQ(share_at(burst.accesses, TimedLevel::kStreaming), 1) << mebibytes;
  }
}

TEST_F(Labels, AnArrayThatIsScannedAgainAndStillCachedHasItsLevel) {
  std::vector<PickedAccess> accesses;
  for (std::uint64_t tick = 0; tick < 40; ++tick) {
    std::ranges::copy(run(scan_by_step, data.address() + tick * 40'000 % 65'536, 8).accesses,
                      std::back_inserter(accesses));
  }
  EXPECT_GT(share_at(accesses, TimedLevel::kL1OrL2), 0.9);
}

TEST_F(Labels, AChaseOrAStackIsNotStreaming) {
  EXPECT_EQ(share_at(collect(20, follow_pointers, *link_nodes()[0]), TimedLevel::kL1OrL2), 1);
  EXPECT_EQ(share_at(run(pop_for_ever).accesses, TimedLevel::kL1OrL2), 1);
}

TEST_F(Labels, ALoadThatFaultsHasNoTimeOnEitherClock) {
  for (const Clock clock : {Clock::kFine, Clock::kCoarse}) {
    EXPECT_TRUE(time_first_load(data.address(), clock));
    EXPECT_FALSE(time_first_load(8, clock));
  }
}

alignas(kLineBytes) std::array<std::uint64_t, 8> watched_line{};

// With the levels of a Zen 4 guest, if a line's times are these and then a hit's.
bool is_taken_with(const Times& times, std::uint32_t l3_cycles = 39, std::uint32_t l3_limit = 210) {
  static std::span<const std::uint32_t> remaining;
  remaining = times;
  const Calibration calibration{
      {.thresholds = {27, 27, l3_limit, 400, 2800}, .l3_cycles = l3_cycles}};
  return 0 != watch_line(reinterpret_cast<std::uint64_t>(watched_line.data()), calibration,
                         [](std::uint64_t, Clock) -> std::optional<std::uint32_t> {
                           if (remaining.empty()) {
                             return 4;
                           }
                           const std::uint32_t time = remaining.front();
                           remaining = remaining.subspan(1);
                           return time;
                         })
                  .cycles;
}

TEST(Contention, IsALineThatKeepsBeingSlowerThanL3) {
  EXPECT_TRUE(is_taken_with({82, 82, 82}));
  EXPECT_TRUE(is_taken_with({82, 4, 4, 320, 4, 4, 46}));
}

TEST(Contention, IsNotANoisyClockOrAnEvictionAndAnInterruption) {
  EXPECT_FALSE(is_taken_with({30, 30, 30, 30, 30, 30, 30}));
  EXPECT_FALSE(is_taken_with({56, 4, 30, 335, 30, 4, 30}));
  EXPECT_FALSE(is_taken_with({82, 82, 82, 4, 4, 4, 82}));  // and so is a line of our own
}

TEST(Contention, IsALineThatStaysCachedAndKeepsChanging) {
  static unsigned stores_left = 0;
  const auto is_taken_after = [](unsigned stores) {
    stores_left = stores;
    const auto store_and_hit = [](std::uint64_t, Clock) -> std::optional<std::uint32_t> {
      if (stores_left != 0) {
        --stores_left;
        ++watched_line.back();
      }
      return 4;
    };
    return watch_line(reinterpret_cast<std::uint64_t>(watched_line.data()),
                      {{.thresholds = {27, 27, 210, 400, 2800}, .l3_cycles = 39}}, store_and_hit)
        .is_by_sibling;
  };
  EXPECT_TRUE(is_taken_after(100));
  EXPECT_FALSE(is_taken_after(2));
}

TEST(Contention, IsNotASiblingsMerelyForTakingAsLong) {
  const LineContention found = watch_line(
      reinterpret_cast<std::uint64_t>(watched_line.data()),
      {{.thresholds = {27, 27, 210, 400, 2800}, .l3_cycles = 39}},
      [](std::uint64_t address, Clock) -> std::optional<std::uint32_t> {
        return address == reinterpret_cast<std::uint64_t>(watched_line.data()) ? kSiblingCycles : 4;
      });
  EXPECT_EQ(found.cycles, kSiblingCycles);
  EXPECT_FALSE(found.is_by_sibling);
}

TEST(Contention, IsFoundWhereL3KeptNothingAndItsMedianIsRams) {
  EXPECT_TRUE(is_taken_with({82, 82, 82}, 350, 27));
}

TEST(SharingLog, KnowsOfALinesRecentReaderInAnotherThread) {
  RecentSharing sharing{};
  const Environment environment{.calibration = {.cycles_per_microsecond = 1},
                                .recent_sharing = &sharing};
  const char threads[2] = {};
  SharingLog(environment, &threads[0], 500'000).note_reader(0x7000'1040, {90, 12});
  const SharingLog writer(environment, &threads[1], 504'000);
  EXPECT_EQ(writer.reader_elsewhere(0x7000'1048).value_or(Reader{}).cycles, 90);
  EXPECT_FALSE(writer.reader_elsewhere(0x7000'1080));
  EXPECT_FALSE(SharingLog(environment, &threads[0], 504'000).reader_elsewhere(0x7000'1040));
  EXPECT_FALSE(SharingLog(environment, &threads[1], 600'000).reader_elsewhere(0x7000'1040));
}

TEST(SharingLog, KnowsOfRecentStoresByOtherThreadsOnly) {
  RecentSharing sharing{};
  const Environment environment{.calibration = {.cycles_per_microsecond = 1},
                                .recent_sharing = &sharing};
  const char threads[2] = {};
  SharingLog(environment, &threads[0], 500'000).note_store(0x7000'1040);
  EXPECT_TRUE(SharingLog(environment, &threads[1], 504'000).was_written_elsewhere(0x7000'1080));
  EXPECT_FALSE(SharingLog(environment, &threads[0], 504'000).was_written_elsewhere(0x7000'1080));
  SharingLog(environment, &threads[1], 504'000).note_store(0x7000'1040);
  EXPECT_TRUE(SharingLog(environment, &threads[1], 504'000).was_written_elsewhere(0x7000'1080));
  EXPECT_TRUE(SharingLog(environment, &threads[0], 504'000).was_written_elsewhere(0x7000'1080));
  EXPECT_FALSE(SharingLog(environment, &threads[1], 504'000).was_written_elsewhere(0x7000'2080));
  EXPECT_FALSE(SharingLog(environment, &threads[1], 900'000).was_written_elsewhere(0x7000'1080));
}

// These time real loads.
class MeasuredLabels : public Labels {
 protected:
  void SetUp() override {
    const std::optional<Calibration> calibration = calibrator.result();
    SKIP_IF(!test::emulator().empty(), kEmulated) << "an emulator has no caches to time";
    ASSERT_TRUE(calibration) << "RAM was not told from a cache hit";
    environment.calibration = *calibration;
  }

  // The accesses that have a level, from bursts spread over enough time to outlast a neighbour's.
  std::vector<PickedAccess> follow_nodes(const char* code, bool flushes, bool forgets) {
    const std::vector<std::uint64_t*> nodes = link_nodes();
    std::vector<PickedAccess> accesses;
    for (int i = 0; i < 20'000 && accesses.size() < kWanted; ++i) {
      if (i % 20 == 19) {
        calibrator.add_trial();
        environment.calibration = calibrator.result().value_or(environment.calibration);
      }
      if (forgets) {
        forget_earlier_bursts();
      }
      for (const std::uint64_t* node : std::span(nodes).first(flushes ? kNodes : 0)) {
        __builtin_ia32_clflush(node);
      }
      __builtin_ia32_mfence();
      const Burst burst = run(code, reinterpret_cast<std::uint64_t>(nodes[0]));
      std::ranges::copy(burst.stalls, std::back_inserter(stalls));
      std::ranges::copy_if(
          burst.accesses, std::back_inserter(accesses),
          [](const PickedAccess& access) { return access.level != TimedLevel::kNone; });
    }
    EXPECT_GE(accesses.size(), kWanted);
    return accesses;
  }

  static constexpr std::size_t kWanted = 8000;
  Calibrator calibrator;
  std::vector<Stall> stalls;
};

TEST_F(MeasuredLabels, AScanOfRamIsTimedAsFarFasterThanItsMissesOneByOne) {
  const ScanTimes times = calibrator.scan_times();
  for (const std::uint32_t thousand_lines : {times.dense, times.skipping}) {
    EXPECT_GT(thousand_lines, 1000);
    EXPECT_LT(thousand_lines, 500 * environment.calibration.levels.ram_cycles);
  }
}

TEST_F(MeasuredLabels, CachedLinesAreHits) {
  const std::vector<PickedAccess> cached = follow_nodes(follow_pointers, false, false);
  EXPECT_GT(share_at(cached, TimedLevel::kL1OrL2) + share_at(cached, TimedLevel::kL2OrL3), 0.95);
}

TEST_F(MeasuredLabels, FlushedLinesAreRamAndNeverAnotherCoresWithOneThread) {
  const std::vector<PickedAccess> flushed = follow_nodes(follow_pointers, true, true);
  EXPECT_GT(share_at(flushed, TimedLevel::kRam) + share_at(flushed, TimedLevel::kL3OrRam), 0.9);
  EXPECT_EQ(share_at(flushed, TimedLevel::kOtherCoreOrRam), 0);

  // All but the first of each burst.
  EXPECT_GT(std::ranges::count_if(stalls, &Stall::is_dependent), stalls.size() * 3 / 4);
}

TEST_F(MeasuredLabels, ATightChaseThroughL3IsSeenBeforeTheWarmUpUsesUpItsLines) {
  const std::vector<std::uint64_t*> nodes = link_nodes();
  // No test can keep lines in L3, so RAM stands in for it.
  Thresholds& limits = environment.calibration.levels.thresholds;
  limits.l3 = limits.l3_or_ram = limits.ram;
  std::ptrdiff_t most = 0;
  for (int tries = 0; tries < 200; ++tries) {
    forget_earlier_bursts();
    std::ranges::for_each(nodes, [](const std::uint64_t* node) { __builtin_ia32_clflush(node); });
    __builtin_ia32_mfence();
    const Burst burst = run(follow_pointers, reinterpret_cast<std::uint64_t>(nodes[0]));
    most = std::max(most, std::ranges::count(burst.stalls, TimedLevel::kL3, &Stall::level));
  }
  EXPECT_GE(most, 8);
}

TEST_F(MeasuredLabels, ALineThatRecursWasEvictedByTheTickUnlessItsInstructionAlwaysMisses) {
  const std::vector<std::uint64_t*> nodes = link_nodes();
  const auto flush_and_run = [&] {
    std::ranges::for_each(nodes, [](const std::uint64_t* node) { __builtin_ia32_clflush(node); });
    __builtin_ia32_mfence();
    return run(follow_pointers, reinterpret_cast<std::uint64_t>(nodes[0])).accesses;
  };
  collect(5, follow_pointers, *nodes[0]);
  EXPECT_EQ(share_at(flush_and_run(), TimedLevel::kRam), 0);

  RecentTicks ticks{};
  environment.recent_ticks = &ticks;
  note_tick(ticks, reinterpret_cast<std::uint64_t>(follow_pointers) + 3);
  const std::vector<PickedAccess> flushed = follow_nodes(follow_pointers, true, false);
  EXPECT_GT(share_at(flushed, TimedLevel::kRam) + share_at(flushed, TimedLevel::kL3OrRam), 0.9);
}

TEST_F(MeasuredLabels, AMissThatTheProgramPrefetchesIsStreaming) {
  const std::vector<PickedAccess> accesses = follow_nodes(follow_and_prefetch, true, true);
  EXPECT_GT(share_at(accesses, TimedLevel::kStreaming), 0.9);
}

// The first two on which this process may run, or fewer.
std::vector<std::size_t> two_cpus() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE && cpus.size() < 2; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

void stay_on(std::size_t cpu) {
  cpu_set_t only{};
  CPU_SET(cpu, &only);
  sched_setaffinity(0, sizeof only, &only);
}

TEST_F(MeasuredLabels, ALineThatAnotherCpuWritesIsContendedAndNotPlainRam) {
  const std::vector<std::size_t> cpus = two_cpus();
  SKIP_IF(cpus.size() < 2, kOneCpu);
  environment.has_other_threads = true;
  auto& counter = *data.data<std::atomic<std::uint64_t>>();
  const std::jthread writer([&](const std::stop_token& stop) {
    stay_on(cpus[1]);
    while (!stop.stop_requested()) {
      ++counter;
    }
  });
  constexpr int kBursts = 500;
  int overlapped = 0;
  int contended = 0;
  std::vector<PickedAccess> misses;
  std::thread([&] {
    stay_on(cpus[0]);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (overlapped < kBursts && std::chrono::steady_clock::now() < deadline) {
      const std::uint64_t before = counter;
      const Burst burst = run(add_atomically, data.address() + 8);
      if (counter != before && burst.timed) {
        ++overlapped;
        contended +=
            std::ranges::count(burst.stalls, TimedLevel::kOtherCoreOrRam, &Stall::level) != 0 ? 1
                                                                                              : 0;
        std::ranges::copy_if(
            burst.accesses, std::back_inserter(misses),
            [](const PickedAccess& access) { return access.level >= TimedLevel::kL3; });
      }
    }
  }).join();
  ASSERT_EQ(overlapped, kBursts);
  EXPECT_GT(contended, kBursts / 2);
  // The two threads of one core share its caches, and then hardly a load misses.
  if (misses.size() >= kBursts) {
    EXPECT_GT(share_at(misses, TimedLevel::kOtherCoreOrRam), 0.8);
  }
}

}  // namespace
}  // namespace memprof::runahead
