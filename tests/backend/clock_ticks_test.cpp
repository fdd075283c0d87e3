#include "memprof/abi/user_registers.h"
#include "plans.h"

namespace memprof::backend {
namespace {

PlannedEvent ticks_on(const char* machine, const Request& request = {}, User user = User::kRoot) {
  return plan_on(MachineTree(machine, user), request).events.back();
}

TEST(ClockTicks, EndEveryHardwarePlanAtARateOfTheirOwn) {
  for (const char* machine : {"skylake", "alder-lake", "zen4", "two-spe", "power10"}) {
    SCOPED_TRACE(machine);
    const PlannedEvent ticks = ticks_on(machine, {.period = 100'000});
    EXPECT_EQ(ticks.name, "clock-ticks");
    EXPECT_EQ(ticks.role, EventRole::kTimerTicks);
    EXPECT_EQ(ticks.attr.config, abi::kSoftwareTaskClock);
    EXPECT_TRUE(ticks.attr.freq && ticks.attr.samples(abi::kSamplePeriod));
    EXPECT_EQ(ticks.attr.sample_period, 997);
    EXPECT_FALSE(ticks.attr.mmap);
  }
  EXPECT_EQ(ticks_on("skylake", {.events = {"cpu/mem-loads/"}}).name, "clock-ticks");
  EXPECT_EQ(ticks_on("skylake", {.backend = "timer"}).name, "task-clock");
}

TEST(ClockTicks, HaveRegistersWhereThereIsADecoder) {
  EXPECT_EQ(ticks_on("zen4").attr.sample_regs_user, abi::kUserRegistersX86);
  EXPECT_EQ(ticks_on("neoverse-n1").attr.sample_regs_user, abi::kUserRegistersArm64);
  EXPECT_FALSE(ticks_on("power9").attr.samples(abi::kSampleRegsUser));
}

TEST(ClockTicks, HaveTheScopeAndCallChainsOfTheSamples) {
  EXPECT_FALSE(ticks_on("skylake").attr.exclude_kernel);
  EXPECT_TRUE(ticks_on("zen4", {.scope = Scope::kKernelOnly}).attr.exclude_user);
  const abi::EventAttr attr = ticks_on("skylake", {.call_chains = true}, User::kOrdinary).attr;
  EXPECT_TRUE(attr.exclude_kernel && attr.exclude_callchain_kernel);
  EXPECT_TRUE(attr.samples(abi::kSampleCallchain));
}

TEST(ClockTicks, CopyStacksOnlyAsOftenAsTheUsersRingsAllow) {
  const abi::EventAttr roots = ticks_on("zen4", {.call_chains = true}).attr;
  EXPECT_EQ(roots.sample_stack_user, kMostStackBytes);
  EXPECT_EQ(roots.sample_period, 997);
  const abi::EventAttr users =
      ticks_on("skylake", {.backend = "timer", .call_chains = true}, User::kOrdinary).attr;
  EXPECT_LT(users.sample_period, 1000);
  for (const PlannedEvent& ticks : {ticks_on("power9", {.call_chains = true}),
                                    ticks_on("zen4", {.call_chains = true, .stack_bytes = 0})}) {
    EXPECT_TRUE(ticks.attr.samples(abi::kSampleCallchain));
    EXPECT_FALSE(ticks.attr.samples(abi::kSampleStackUser));
  }
}

TEST(ClockTicks, OfWholeCpusLeaveOutIdleTime) {
  const PlannedEvent ticks = ticks_on("skylake", {.target = Target::kCpuWide, .cpus = CpuList{1}});
  EXPECT_EQ(ticks.attr.config, abi::kSoftwareCpuClock);
  EXPECT_TRUE(ticks.attr.exclude_idle);
  EXPECT_THAT(ticks.cpus, ElementsAre(1));
}

}  // namespace
}  // namespace memprof::backend
