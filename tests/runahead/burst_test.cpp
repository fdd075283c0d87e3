#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>
#include <ctime>

#include <gmock/gmock.h>

#include "burst_fixture.h"
#include "memprof/runahead/guarded.h"
#include "support/skip.h"
#include "support/temp_dir.h"

namespace memprof::runahead {
namespace {

using testing::AllOf;
using testing::Each;
using testing::Field;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

class Bursts : public BurstFixture {
 protected:
  Mapping data{16 * kPageBytes};
};

auto all_at(std::uint64_t address) {
  return AllOf(Not(IsEmpty()), Each(Field(&PickedAccess::address, address)));
}

SNIPPET(load_for_ever, "1: mov (%rdi), %rax; jmp 1b");
SNIPPET(count_atomically, "1: lock incq (%rdi); jmp 1b");

TEST_F(Bursts, AnAtomicIsALockedLoadAndALockedStoreThatChangesNothing) {
  const Burst burst = run(count_atomically, data.address());
  EXPECT_EQ(burst.end, BurstEnding::kComplete);
  EXPECT_TRUE(burst.timed);
  EXPECT_THAT(burst.accesses, SizeIs(kMaxAccesses));
  EXPECT_EQ(*data.data<std::uint64_t>(), 0);

  const std::vector<PickedAccess> accesses = collect(50, count_atomically, data.address());
  EXPECT_THAT(accesses, all_at(data.address()));
  EXPECT_NEAR(share_of(accesses, [](const PickedAccess& access) { return access.is_store; }), 0.5,
              0.1);
  for (const PickedAccess& access : accesses) {
    ASSERT_EQ(access.ip, reinterpret_cast<std::uint64_t>(count_atomically));
    ASSERT_TRUE(access.is_locked);
    ASSERT_EQ(access.level, access.is_store ? TimedLevel::kNone : TimedLevel::kL1OrL2);
    ASSERT_EQ(access.latency_cycles == 0, access.is_store);
  }
}

TEST_F(Bursts, OnlyTheWantedDirectionIsPicked) {
  for (const bool stores : {false, true}) {
    environment.wants_stores = stores;
    environment.wants_loads = !stores;
    EXPECT_THAT(run(count_atomically, data.address()).accesses,
                AllOf(SizeIs(kMaxAccesses), Each(Field(&PickedAccess::is_store, stores))));
  }
}

SNIPPET(four_loads,
        "1: add (%rdi), %al; add 1(%rdi), %al; add 2(%rdi), %al; add 3(%rdi), %al; jmp 1b");

TEST_F(Bursts, EveryAccessOfALoopIsAsLikelyToBePicked) {
  const std::vector<PickedAccess> accesses = collect(200, four_loads, data.address());
  for (std::uint64_t offset = 0; offset < 4; ++offset) {
    const auto is_there = [&](const PickedAccess& access) {
      return access.address == data.address() + offset;
    };
    EXPECT_NEAR(share_of(accesses, is_there), 0.25, 0.05);
  }
}

SNIPPET(loads_then_system_call, "1: mov (%rdi), %rax; dec %esi; jnz 1b; syscall");

TEST_F(Bursts, OneThatEndsInItsWarmUpGivesAddressesAndNoTimes) {
  const Burst burst = run(loads_then_system_call, data.address(), 40);
  EXPECT_EQ(burst.end, BurstEnding::kSystemCall);
  EXPECT_FALSE(burst.timed);
  EXPECT_EQ(burst.instructions, 120);
  EXPECT_THAT(burst.accesses, AllOf(SizeIs(20), all_at(data.address()),
                                    Each(Field(&PickedAccess::level, TimedLevel::kNone)),
                                    Each(Field(&PickedAccess::latency_cycles, 0))));
}

TEST_F(Bursts, OneAfterAPreemptionIsNotTimedUnlessTheyAllAre) {
  is_preempted = true;
  Burst burst = run(load_for_ever, data.address());
  EXPECT_FALSE(burst.timed || burst.is_cold);
  EXPECT_THAT(burst.accesses,
              AllOf(all_at(data.address()), Each(Field(&PickedAccess::level, TimedLevel::kNone))));
  collect(10, load_for_ever, data.address());
  burst = run(load_for_ever, data.address());
  EXPECT_TRUE(burst.timed && burst.is_cold);
  is_preempted = false;
  burst = run(load_for_ever, data.address());
  EXPECT_TRUE(burst.timed && !burst.is_cold);
}

SNIPPET(load_at_the_time,
        "rdtsc; and $8, %eax; mov %rax, (%rdi); mov (%rdi), %rcx; add %rdi, %rcx;"
        "1: mov (%rcx), %rax; mov 64(%rdi), %rbx; jmp 1b");
SNIPPET(store_at_the_time, "rdtsc; and $8, %eax; movb $0, (%rdi,%rax); 1: jmp 1b");
SNIPPET(branch_on_the_time, "rdtsc; test $8, %al; 1: jz 1b; 2: jmp 2b");

TEST_F(Bursts, AnUnknownValueGivesNoAddressAndDecidesNothing) {
  EXPECT_THAT(collect(5, load_at_the_time, data.address()), all_at(data.address() + 64));
  EXPECT_EQ(run(store_at_the_time, data.address()).end, BurstEnding::kUnknownValue);
  EXPECT_EQ(run(branch_on_the_time).end, BurstEnding::kUnknownValue);
}

SNIPPET(use_the_clock,
        "mov %rsi, %rbx; mov $1, %edi; call *%rdx; mov (%rbx), %rax; and $8, %eax;"
        "1: mov (%rbx,%rax), %rcx; mov 64(%rbx), %rcx; jmp 1b");

TEST_F(Bursts, ItPassesThroughTheVdsoAndDoesNotKnowTheTime) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const auto call = [&] {
    return run(use_the_clock, 0, data.address(), reinterpret_cast<std::uint64_t>(&clock_gettime));
  };
  Burst burst = call();
  // The kernel may be changing the clock's data just then.
  for (int retries = 0; retries < 5 && burst.end != BurstEnding::kComplete; ++retries) {
    burst = call();
  }
  const bool has_tsc_clock =
      test::read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") ==
      "tsc\n";
  if (!has_tsc_clock) {
    SKIP_IF(burst.end == BurstEnding::kSystemCall, kNoTscClock)
        << "this machine's clock needs a system call";
  }
  EXPECT_EQ(burst.end, BurstEnding::kComplete);
  EXPECT_THAT(burst.accesses, all_at(data.address() + 64));
}

TEST_F(Bursts, AFaultEndsIt) {
  const int empty_file = memfd_create("empty", 0);
  void* past_the_end =
      mmap(data.data(), kPageBytes, PROT_READ, MAP_SHARED | MAP_FIXED, empty_file, 0);
  close(empty_file);
  const std::uint64_t guard_page = data.address() + 16 * kPageBytes;
  for (const std::uint64_t address : {reinterpret_cast<std::uint64_t>(past_the_end), guard_page,
                                      guard_page - 4, std::uint64_t{1} << 62, std::uint64_t{0}}) {
    EXPECT_EQ(run(load_for_ever, address).end, BurstEnding::kUnreadable) << address;
  }
  EXPECT_EQ(run(data.data() + 16 * kPageBytes).end, BurstEnding::kUnreadable);
}

TEST_F(Bursts, AFaultElsewhereIsNotItsOwn) {
  ucontext_t context{};
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(&run_burst);
  EXPECT_FALSE(resume_after_fault(context));
}

TEST_F(Bursts, AForbiddenClockEndsIt) {
  SKIP_IF(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0, kConfined)
      << "the clock cannot be forbidden here";
  const BurstEnding end = run(load_for_ever, data.address()).end;
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  EXPECT_EQ(end, BurstEnding::kUnsupported);
}

TEST_F(Bursts, ARefusedPageIsNeverTouched) {
  std::uint64_t refused = data.address() + kPageBytes;
  environment.may_read_context = &refused;
  environment.may_read = [](void* context, std::uint64_t page) {
    return page != *static_cast<std::uint64_t*>(context);
  };
  for (const std::uint64_t address : {refused, refused - 4}) {
    EXPECT_EQ(run(load_for_ever, address).end, BurstEnding::kUnreadable);
  }
  EXPECT_EQ(run(data.data() + kPageBytes).end, BurstEnding::kUnreadable);
  unsigned char is_resident = 1;
  ASSERT_EQ(mincore(data.data() + kPageBytes, kPageBytes, &is_resident), 0);
  EXPECT_EQ(is_resident % 2, 0);
}

TEST_F(Bursts, RewrittenCodeIsDecodedAfreshEvenAtTheEndOfItsMapping) {
  for (const std::uint8_t offset : {std::uint8_t{16}, std::uint8_t{32}}) {
    const std::uint8_t code[] = {0x0f, 0x10, 0x47, offset, 0xeb, 0xfa};  // movups offset(%rdi); jmp
    std::uint8_t* start = data.data() + 16 * kPageBytes - sizeof code;
    std::memcpy(start, code, sizeof code);
    const Burst burst = run(start, data.address());
    EXPECT_EQ(burst.end, BurstEnding::kComplete);
    EXPECT_THAT(burst.accesses, all_at(data.address() + offset));
  }
}

SNIPPET(patch_itself, "1: nop; movb $0xcc, 1b(%rip); jmp 1b");

TEST_F(Bursts, ItDoesNotRunCodeThatItHasStoredTo) {
  EXPECT_EQ(run(patch_itself).end, BurstEnding::kUnreadable);
}

SNIPPET(divide_by_zero, "xor %ecx, %ecx; div %rcx");
SNIPPET(vector_work,
        "movl $0x6000, (%rdi); ldmxcsr (%rdi); 1: divsd 8(%rdi), %xmm0; fldz; fidivl 8(%rdi);"
        "fstp %st; vpcmpeqb (%rdi), %ymm1, %ymm2; jmp 1b");

TEST_F(Bursts, ArithmeticNeverTrapsAndLeavesTheRoundingAlone) {
  EXPECT_EQ(run(divide_by_zero).end, BurstEnding::kUnsupported);
  const unsigned before = __builtin_ia32_stmxcsr();
  EXPECT_EQ(run(vector_work, data.address()).end, BurstEnding::kComplete);
  EXPECT_EQ(__builtin_ia32_stmxcsr(), before);
}

TEST_F(Bursts, WithoutZydisOnlyGeneralInstructionsAreFollowed) {
  environment.zydis = {};
  EXPECT_EQ(run(load_for_ever, data.address()).end, BurstEnding::kComplete);
  EXPECT_EQ(run(vector_work, data.address()).end, BurstEnding::kUnsupported);
}

TEST_F(Bursts, ItKeepsToItsStack) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  SKIP_IF(true, kSanitized) << "a sanitizer changes the fixture's own frames";
#endif
  static decltype(this) test = nullptr;
  static std::uint64_t entry = 0;
  test = this;
  const auto burst = [] {
    char here = 0;
    entry = reinterpret_cast<std::uint64_t>(&here);
    test->run(vector_work, test->data.address());
  };
  run(load_for_ever, data.address());
  const Mapping stack(16 * kPageBytes);
  std::memset(stack.data(), 0x5a, 16 * kPageBytes);
  ucontext_t caller{};
  ucontext_t callee{};
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.data(), .ss_size = 16 * kPageBytes};
  callee.uc_link = &caller;
  makecontext(&callee, burst, 0);
  swapcontext(&caller, &callee);
  const std::uint8_t* deepest = stack.data();
  while (*deepest == 0x5a) {
    ++deepest;
  }
  const std::size_t fixture_bytes = sizeof(ucontext_t) + sizeof(_libc_fpstate);
  EXPECT_LT(entry - reinterpret_cast<std::uint64_t>(deepest) - fixture_bytes, kStackBytes);
}

SNIPPET(return_then_call, "lea 1f(%rip), %rax; mov %rax, (%rsp); ret; 1: call 2f");
SNIPPET(after_first_call, "2: call 3f");
SNIPPET(after_second_call, "3: mov (%rdi), %rax; jmp 3b");
SNIPPET(recurse, "1: call 1b");

TEST_F(Bursts, AnAccessKnowsTheCallsAndReturnsBeforeIt) {
  const PickedAccess access = run(return_then_call, data.address()).accesses.front();
  EXPECT_THAT(access.calls,
              testing::ElementsAre(reinterpret_cast<std::uint64_t>(after_second_call),
                                   reinterpret_cast<std::uint64_t>(after_first_call)));
  EXPECT_EQ(access.stack_floor, stack_pointer() + 8);
  EXPECT_THAT(run(recurse).accesses, Each(Field(&PickedAccess::has_unknown_callers, true)));
}

SNIPPET(jump_out, "mov %rsp, %r8; call 1f; 1: mov %r8, %rsp; 2: mov (%rdi), %rax; jmp 2b");
SNIPPET(leave_frame, "mov %rsp, %rbp; mov %rbp, %rsp; 2: mov (%rdi), %rax; jmp 2b");

TEST_F(Bursts, AnAccessAfterALongJumpHasNoCallers) {
  EXPECT_TRUE(run(jump_out, data.address()).accesses.back().has_unknown_callers);
  EXPECT_FALSE(run(leave_frame, data.address()).accesses.back().has_unknown_callers);
}

SNIPPET(copy_much, "mov %rdx, %rcx; rep movsb; syscall");

TEST_F(Bursts, ALongCopyIsSampledAlongItsLength) {
  const Mapping large(4 << 20);
  const Burst burst = run(copy_much, large.address(), large.address() + (2 << 20), 2 << 20);
  EXPECT_EQ(burst.end, BurstEnding::kComplete);
  ASSERT_THAT(burst.accesses, SizeIs(kMaxAccesses));
  EXPECT_GT(burst.accesses.back().address % (2 << 20), burst.accesses.front().address % (2 << 20));
  EXPECT_THAT(burst.accesses,
              Each(Field(&PickedAccess::ip, reinterpret_cast<std::uint64_t>(copy_much) + 3)));
}

TEST_F(Bursts, ItGivesUpWhenItsTimeIsSpent) {
  environment.calibration.cycles_per_microsecond = 0;
  EXPECT_EQ(run(load_for_ever, data.address()).end, BurstEnding::kOutOfBudget);
}

TEST_F(Bursts, SlowOnesAreFollowedByBriefOnesThatStillGiveAddresses) {
  environment.calibration.cycles_per_microsecond = 1;  // Every burst now takes far too long.
  collect(10, load_for_ever, data.address());
  const Burst burst = run(load_for_ever, data.address());
  EXPECT_EQ(burst.instructions, 60);
  EXPECT_EQ(burst.end, BurstEnding::kOutOfBudget);
  EXPECT_THAT(burst.accesses, all_at(data.address()));
}

}  // namespace
}  // namespace memprof::runahead
