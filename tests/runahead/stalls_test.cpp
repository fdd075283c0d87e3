#include <gmock/gmock.h>

#include "burst_fixture.h"
#include "memprof/runahead/guarded.h"
#include "runahead/measuring/contention.h"

// Which instructions a burst reports on, whatever the times say.
namespace memprof::runahead {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::Gt;
using testing::IsEmpty;

std::uint64_t at(const char* code) { return reinterpret_cast<std::uint64_t>(code); }

class Stalls : public BurstFixture {
 protected:
  Stalls() { environment.recent_ticks = &ticks; }

  RecentTicks ticks{};
  Mapping data{32 << 20};
};

SNIPPET(rare_load, "1: mov (%rdi), %rax");
SNIPPET(after_rare_load, "mov $700, %ecx; 2: add 64(%rdi), %rbx; dec %ecx; jnz 2b; jmp 1b");

TEST_F(Stalls, AnInstructionThatTicksFollowIsReportedHoweverSeldomItRuns) {
  EXPECT_THAT(run(after_rare_load, data.address()).stalls, IsEmpty());
  note_tick(ticks, at(after_rare_load));
  EXPECT_THAT(
      run(after_rare_load, data.address()).stalls,
      ElementsAre(AllOf(Field(&Stall::ip, at(rare_load)), Field(&Stall::address, data.address()),
                        Field(&Stall::landings, ElementsAre(at(after_rare_load), 0)),
                        Field(&Stall::level, TimedLevel::kL1OrL2))));
}

SNIPPET(compare_in_memory, "1: cmpq $1, (%rdi); jne 2f; ud2");
SNIPPET(branch_target, "2: nop; jmp 1b");

TEST_F(Stalls, ATickAfterAComparisonAndItsBranchIsTheComparisons) {
  note_tick(ticks, at(branch_target));
  EXPECT_THAT(run(compare_in_memory, data.address()).stalls,
              ElementsAre(AllOf(Field(&Stall::ip, at(compare_in_memory)),
                                Field(&Stall::landings, testing::Contains(at(branch_target))),
                                Field(&Stall::executions, Gt(100)))));
}

SNIPPET(update_in_place, "1: lock incq (%rdi)");
SNIPPET(after_update, "jmp 1b");

TEST_F(Stalls, AnInstructionThatReadsAndWritesIsOneExecution) {
  note_tick(ticks, at(after_update));
  const Burst burst = run(update_in_place, data.address());
  ASSERT_THAT(burst.stalls,
              ElementsAre(AllOf(Field(&Stall::is_load, true), Field(&Stall::is_store, true),
                                Field(&Stall::is_locked, true))));
  EXPECT_LE(burst.stalls[0].executions, burst.instructions / 2);
}

TEST_F(Stalls, AStoreWaitsAsOftenAsAnotherThreadReadsItsLine) {
  RecentSharing sharing{};
  environment.recent_sharing = &sharing;
  environment.calibration.cycles_per_microsecond = UINT32_MAX;  // so that no sighting grows old
  note_tick(ticks, at(after_update));
  const auto level_if_read_every = [&](std::uint32_t interval) {
    SharingLog(environment, &sharing, memprof_read_clock().value)
        .note_reader(data.address() + 8, {90, interval});
    const Burst burst = run(update_in_place, data.address());
    return burst.stalls.empty() ? TimedLevel::kNone : burst.stalls[0].level;
  };
  EXPECT_EQ(level_if_read_every(12), TimedLevel::kOtherCoreOrRam);
  EXPECT_EQ(level_if_read_every(UINT32_MAX), TimedLevel::kL1OrL2);
}

SNIPPET(fill, "1: mov %rax, (%rdi); add $16, %rdi; jmp 1b");

TEST_F(Stalls, AScanOfStoresIsReportedOnceWithItsStride) {
  EXPECT_THAT(run(fill, data.address()).stalls,
              ElementsAre(AllOf(Field(&Stall::level, TimedLevel::kStreaming),
                                Field(&Stall::stride, 16), Field(&Stall::is_store, true))));
}

SNIPPET(straddle, "1: mov (%rdi), %rax; mov 60(%rdi), %rbx; add $64, %rdi; jmp 1b");

TEST_F(Stalls, ALineThatIsEnteredByAStraddlingLoadIsThatLoads) {
  EXPECT_THAT(run(straddle, data.address()).stalls,
              testing::Contains(AllOf(Field(&Stall::ip, at(straddle) + 3),
                                      Field(&Stall::level, TimedLevel::kStreaming))));
}

TEST_F(Stalls, AClockThatCallsCertainHitsSlowGivesNoLevel) {
  note_tick(ticks, at(after_update));
  environment.calibration.levels.thresholds = {.ram = 1'000'000};
  const Burst burst = run(update_in_place, data.address());
  EXPECT_FALSE(burst.timed);
  EXPECT_THAT(burst.stalls, IsEmpty());
  EXPECT_EQ(share_at(burst.accesses, TimedLevel::kNone), 1);
}

TEST_F(Stalls, AHitInL1IsNotBilledTheClocksNoise) {
  environment.calibration.levels.l2_cycles = 1000;
  for (const PickedAccess& access : collect(20, update_in_place, data.address())) {
    ASSERT_EQ(access.latency_cycles, access.is_store ? 0 : 4);
  }
}

}  // namespace
}  // namespace memprof::runahead
