#include "plans.h"

namespace memprof::backend {
namespace {

TEST(SpePlan, OneEventFiltersEachDirection) {
  const MachineTree tree("neoverse-n1");
  EXPECT_THAT(outline(plan_on(tree)),
              ElementsAre("arm_spe_0 0x600010001 0x0 0x0 cpus=0-3", kTrackerOutline));
  EXPECT_THAT(outline(plan_on(tree, {.types = AccessTypes::kLoads})),
              ElementsAre("arm_spe_0 0x200010001 0x0 0x1e cpus=0-3", kTrackerOutline));
  EXPECT_THAT(outline(plan_on(tree, {.types = AccessTypes::kStores})),
              ElementsAre("arm_spe_0 0x400010001 0x0 0x0 cpus=0-3", kTrackerOutline));
}

TEST(SpePlan, HasAFixedPeriodAndATrackerThatReportsSwitches) {
  const EventPlan plan = plan_on(MachineTree("neoverse-n1", User::kOrdinary));
  EXPECT_EQ(plan.backend, "arm-spe");
  EXPECT_EQ(plan.events[0].role, EventRole::kSpeTrace);
  EXPECT_FALSE(plan.events[0].attr.freq);
  EXPECT_EQ(plan.events[0].attr.sample_period, 65536);
  EXPECT_TRUE(plan.events[0].attr.exclude_kernel);
  EXPECT_TRUE(plan.events[1].attr.context_switch);
  EXPECT_FALSE(plan.filters_in_software);
}

TEST(SpePlan, EveryPmuIsUsedAndCpusWithNoneAreNamed) {
  const MachineTree tree("two-spe");
  const EventPlan plan = plan_on(tree, {.types = AccessTypes::kLoads, .period = 2048});
  ASSERT_THAT(outline(plan), ElementsAre("arm_spe_0 0x200010001 0x0 0x1e cpus=1-2",
                                         "arm_spe_1 0x200010001 0x0 0x1e cpus=3", kTrackerOutline));
  EXPECT_EQ(plan.events[0].attr.sample_period, 2048);
  EXPECT_EQ(plan.events[1].attr.sample_period, 4096);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("4,096, not 2,048"), HasSubstr("CPUs 0:")));
  EXPECT_THAT(error_on(tree, {.backend = "arm-spe", .target = Target::kCpuWide, .cpus = {{0}}}),
              HasSubstr("covers none of the CPUs"));
}

TEST(SpePlan, PhysicalAddressesAreEnabledOnlyOnRequest) {
  MachineTree tree("neoverse-n1");
  const abi::EventAttr attr = plan_on(tree, {.physical_addresses = true}).events[0].attr;
  EXPECT_EQ(attr.config, 0x600010003);
  EXPECT_TRUE(attr.samples(abi::kSamplePhysAddr));
  EXPECT_THAT(error_on(tree.set_user(User::kOrdinary), {.physical_addresses = true}),
              HasSubstr("physical addresses needs CAP_PERFMON"));
}

TEST(SpePlan, AFrequencyBecomesAPeriodAloud) {
  const MachineTree tree("neoverse-n1");
  const EventPlan plan = plan_on(tree, {.types = AccessTypes::kLoads, .frequency_hz = 4000});
  EXPECT_FALSE(plan.events[0].attr.freq);
  EXPECT_EQ(plan.events[0].attr.sample_period, 249'856);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("no frequency mode")));
  EXPECT_EQ(plan_on(tree, {.frequency_hz = 1ULL << 62}).events[0].attr.sample_period, 1024);
}

TEST(SpePlan, ThePeriodIsWhatTheDriverWouldMakeOfIt) {
  const MachineTree tree("neoverse-n1");
  EXPECT_EQ(plan_on(tree, {.period = 10'000}).events[0].attr.sample_period, 9984);
  EXPECT_EQ(plan_on(tree, {.period = 1ULL << 40}).events[0].attr.sample_period, 0xffffff00);
}

TEST(SpePlan, TheThresholdIsSaidToHideStoresToo) {
  const MachineTree tree("neoverse-n1");
  const EventPlan slow = plan_on(tree, {.ldlat_cycles = 30});
  EXPECT_THAT(slow.notes, ElementsAre(HasSubstr("fast stores")));
  EXPECT_EQ(slow.events[0].attr.sample_period, 16384);
  const EventPlan all = plan_on(tree);
  EXPECT_EQ(all.events[0].attr.config2, 0);
  EXPECT_EQ(all.ldlat_cycles, std::nullopt);
  EXPECT_THAT(all.notes, IsEmpty());
  const EventPlan high = plan_on(tree, {.types = AccessTypes::kLoads, .ldlat_cycles = 5000});
  EXPECT_EQ(high.events[0].attr.config2, 4095);
  EXPECT_THAT(high.notes, ElementsAre(HasSubstr("4095 cycles, not 5000")));
}

TEST(SpePlan, SaysWhatItsRecordsCannotHold) {
  const EventPlan plan =
      plan_on(MachineTree("neoverse-n1"),
              {.types = AccessTypes::kLoads, .call_chains = true, .data_page_size = true});
  EXPECT_FALSE(plan.events[0].attr.samples(abi::kSampleStackUser | abi::kSampleDataPageSize));
  EXPECT_TRUE(plan.events.back().attr.samples(abi::kSampleStackUser));
  EXPECT_THAT(plan.notes,
              ElementsAre(HasSubstr("to the wait alone"), HasSubstr("--data-page-size has no")));
}

}  // namespace
}  // namespace memprof::backend
