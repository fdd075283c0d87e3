#include "memprof/abi/user_registers.h"
#include "plans.h"

namespace memprof::backend {
namespace {

TEST(TimerPlan, IsTheTaskClockInUserCodeWithTheArchitecturesRegisters) {
  const EventPlan plan = plan_on(MachineTree("guest-without-pmu"));
  EXPECT_EQ(plan.backend, "timer");
  ASSERT_THAT(outline(plan), ElementsAre("software 0x1 0x0 0x0 cpus=0-3"));
  const abi::EventAttr& attr = plan.events[0].attr;
  EXPECT_EQ(plan.events[0].role, EventRole::kTimerTicks);
  EXPECT_TRUE(attr.exclude_kernel && attr.samples(abi::kSampleRegsUser));
  EXPECT_EQ(attr.sample_regs_user, abi::kUserRegistersX86);
  EXPECT_THAT(plan.notes, IsEmpty());
  EXPECT_EQ(
      plan_on(MachineTree("neoverse-n1"), {.backend = "timer"}).events[0].attr.sample_regs_user,
      abi::kUserRegistersArm64);
}

TEST(TimerPlan, WholeCpusUseTheCpuClockWithoutIdleTime) {
  const abi::EventAttr attr =
      plan_on(MachineTree("guest-without-pmu"), {.target = Target::kCpuWide}).events[0].attr;
  EXPECT_EQ(attr.config, abi::kSoftwareCpuClock);
  EXPECT_TRUE(attr.exclude_idle);
  EXPECT_FALSE(attr.inherit || attr.enable_on_exec);
}

TEST(TimerPlan, SaysWhichFlagsItCannotHonour) {
  const EventPlan plan =
      plan_on(MachineTree("guest-without-pmu", User::kOrdinary), {.types = AccessTypes::kLoads,
                                                                  .period = 100,
                                                                  .ldlat_cycles = 30,
                                                                  .physical_addresses = true,
                                                                  .data_page_size = true});
  EXPECT_TRUE(plan.filters_in_software);
  EXPECT_EQ(plan.ldlat_cycles, std::nullopt);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("--ldlat"), HasSubstr("--phys-data"),
                                      HasSubstr("--data-page-size"), HasSubstr("10,000, not 100")));
}

}  // namespace
}  // namespace memprof::backend
