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

// Each is a loop over lines, with its own kind of work.
SNIPPET(independent_work,
        "1: mov (%rdi), %rax; .rept 5; imul %rax, %rax; .endr; add $64, %rdi; jmp 1b");
SNIPPET(carried_work,
        "1: add (%rdi), %rax; .rept 5; imul %rax, %rax; .endr; add $64, %rdi; jmp 1b");
SNIPPET(carried_floats, "1: addsd (%rdi), %xmm0; mulsd %xmm1, %xmm0; add $64, %rdi; jmp 1b");
SNIPPET(carried_in_memory,
        "1: mov (%rdi), %rax; inc %rax; mov %rax, 64(%rdi); add $64, %rdi; jmp 1b");
SNIPPET(floats_in_memory,
        "1: movsd (%rdi), %xmm0; addsd %xmm1, %xmm0; movsd %xmm0, 64(%rdi); add $64, %rdi; jmp 1b");
SNIPPET(divided_floats, "1: sqrtpd (%rdi), %xmm0; add $64, %rdi; jmp 1b");
SNIPPET(unrolled_work,
        "1: add (%rdi), %rax; add 64(%rdi), %rax; imul %rax, %rax; imul %rax, %rax;"
        "sub $-128, %rdi; jmp 1b");
SNIPPET(two_columns, "1: add (%rdi), %rax; add 640(%rdi), %rax; add $8000, %rdi; jmp 1b");
SNIPPET(untimed_work, "1: fldl (%rdi); fsin; fstpl (%rdi); add $64, %rdi; jmp 1b");
SNIPPET(work_in_callee, "1: mov (%rdi), %rax; call 2f; add $64, %rdi; jmp 1b; 2: ret");

class ScanWork : public Stalls {
 protected:
  // The one with the most lines. Each is of new ones.
  Stall scan_by(const char* code) {
    const Burst burst = run(code, data.address() + (++runs_ << 20));
    return burst.stalls.empty() ? Stall() : std::ranges::max(burst.stalls, {}, &Stall::executions);
  }
  double cycles_for_line(const char* code) {
    return static_cast<double>(scan_by(code).scan.work) / abi::ScanDetail::kWorkInCycle;
  }

 private:
  std::uint64_t runs_ = 0;
};

TEST_F(ScanWork, IsTheLongerOfItsInstructionsAndTheChainFromOneIterationToTheNext) {
  EXPECT_NEAR(cycles_for_line(independent_work), 2, 0.5);
  EXPECT_NEAR(cycles_for_line(carried_work), 16, 0.5);
  EXPECT_NEAR(cycles_for_line(carried_floats), 6, 0.5);
  EXPECT_NEAR(cycles_for_line(carried_in_memory), 6, 0.5);
  EXPECT_NEAR(cycles_for_line(floats_in_memory), 12, 0.5);
  EXPECT_NEAR(cycles_for_line(divided_floats), 5, 0.5);
}

TEST_F(ScanWork, IsSharedAmongTheLinesOfAnUnrolledLoop) {
  const Stall scan = scan_by(unrolled_work);
  EXPECT_EQ(scan.stride, 64);
  EXPECT_NEAR(scan.scan.work, 4 * abi::ScanDetail::kWorkInCycle, 1);
  EXPECT_EQ(scan_by(two_columns).stride, 8000);
}

TEST_F(ScanWork, HasALoopOnlyIfAllItsTimeIsKnown) {
  EXPECT_EQ(scan_by(independent_work).scan.code_after, 3 + 5 * 4 + 4);
  for (const char* const code : {work_in_callee, untimed_work}) {
    const Stall scan = scan_by(code);
    EXPECT_EQ(scan.stride, 64);
    EXPECT_EQ(scan.scan.code_after, 0);
  }
}

SNIPPET(scatter, "1: imul $0x5851f42d, %rbx; add $12345, %rbx; mov %rbx, %rax; shr $40, %rax");
SNIPPET(scattered_store, "mov %rbx, (%rdi, %rax)");
SNIPPET(after_scattered_store, "jmp 1b");

TEST_F(Stalls, AScatteredStoreInATightLoopHasThatLoopsWork) {
  note_tick(ticks, at(after_scattered_store));
  const Burst burst = run(scatter, data.address());
  ASSERT_THAT(burst.stalls, ElementsAre(Field(&Stall::ip, at(scattered_store))));
  EXPECT_NEAR(burst.stalls[0].scan.work, 4 * abi::ScanDetail::kWorkInCycle, 1);
}

SNIPPET(toss, "1: imul $0x5851f42d, %rbx; add $12345, %rbx");
SNIPPET(load_after_toss, "mov (%rdi), %rax");
SNIPPET(branch_on_toss, "test %rsi, %rbx; jz 1b; jmp 1b");

TEST_F(Stalls, AnAccessIsRestartedOnlyAmongBranchesThatCannotBePredicted) {
  note_tick(ticks, at(branch_on_toss));
  const auto is_restarted = [&](std::uint64_t tested_bits) {
    run(toss, data.address(), tested_bits);
    const Burst burst = run(toss, data.address(), tested_bits);
    return std::ranges::any_of(burst.stalls, &Stall::is_restarted);
  };
  EXPECT_FALSE(is_restarted(1)) << "that bit alternates";
  EXPECT_TRUE(is_restarted(std::uint64_t{1} << 60));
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
