#include "plans.h"

namespace memprof::backend {
namespace {

TEST(IntelPlan, SkylakeHasALoadEventAndAStoreEvent) {
  const EventPlan plan = plan_on(MachineTree("skylake"));
  EXPECT_EQ(plan.backend, "intel");
  EXPECT_THAT(outline(plan), ElementsAre("cpu 0x1cd 0x1e 0x0 precise=2 cpus=0-3",
                                         "cpu 0x82d0 0x0 0x0 precise=2 cpus=0-3"));
  EXPECT_EQ(plan.events[0].name, "cpu/mem-loads,ldlat=30/P");
  EXPECT_EQ(plan.events[0].direction, AccessTypes::kLoads);
  EXPECT_EQ(plan.events[1].direction, AccessTypes::kStores);
  EXPECT_EQ(plan.ldlat_cycles, 30);
  EXPECT_FALSE(plan.filters_in_software);
  EXPECT_THAT(plan.notes, IsEmpty());
}

TEST(IntelPlan, NehalemRecordsLoadsAndSaysSo) {
  const MachineTree tree("nehalem");
  const EventPlan plan = plan_on(tree);
  EXPECT_THAT(outline(plan), ElementsAre("cpu 0x100b 0x1e 0x0 precise=2 cpus=0-3"));
  EXPECT_EQ(plan.types, AccessTypes::kLoads);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("loads only")));

  EXPECT_EQ(plan_on(tree, {.types = AccessTypes::kStores}).backend, "timer");
  EXPECT_THAT(error_on(tree, {.backend = "intel", .types = AccessTypes::kStores}),
              HasSubstr("no event that samples stores"));
}

TEST(IntelPlan, TheAuxEventLeadsLoadsAndOnlyCounts) {
  const EventPlan plan = plan_on(MachineTree("sapphire-rapids", User::kOrdinary));
  ASSERT_THAT(outline(plan), ElementsAre("cpu 0x8203 0x0 0x0 cpus=0-3",
                                         "cpu 0x1cd 0x1e 0x0 precise=2 cpus=0-3 leader=0",
                                         "cpu 0x2cd 0x0 0x0 precise=2 cpus=0-3", kTrackerOutline));
  const abi::EventAttr& leader = plan.events[0].attr;
  const abi::EventAttr& loads = plan.events[1].attr;
  EXPECT_EQ(plan.events[0].role, EventRole::kCounts);
  EXPECT_EQ(leader.sample_period, 0);
  EXPECT_FALSE(leader.freq);
  EXPECT_TRUE(leader.disabled && leader.enable_on_exec);
  EXPECT_FALSE(loads.disabled || loads.enable_on_exec);
  EXPECT_TRUE(leader.exclude_kernel && loads.exclude_kernel);
}

TEST(IntelPlan, SysfsAndNotTheModelDecidesOnTheAuxEvent) {
  EXPECT_THAT(
      outline(plan_on(MachineTree("granite-rapids"))),
      ElementsAre("cpu 0x1cd 0x1e 0x0 precise=2 cpus=0-3", "cpu 0x2cd 0x0 0x0 precise=2 cpus=0-3"));
  MachineTree tree("granite-rapids");
  tree.write("@cpu/events/mem-loads-aux", "event=0x03,umask=0x82\n");
  EXPECT_EQ(plan_on(tree).events[1].leader, 0);
}

TEST(IntelPlan, StoresAloneNeedNoLeaderAndHaveNoThreshold) {
  const EventPlan plan =
      plan_on(MachineTree("sapphire-rapids"), {.types = AccessTypes::kStores, .ldlat_cycles = 50});
  EXPECT_THAT(outline(plan), ElementsAre("cpu 0x2cd 0x0 0x0 precise=2 cpus=0-3"));
  EXPECT_EQ(plan.ldlat_cycles, std::nullopt);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("--ldlat has no effect")));
}

TEST(IntelPlan, EachKindOfCoreHasItsOwnEventsOnItsOwnCpus) {
  EXPECT_THAT(
      outline(plan_on(MachineTree("alder-lake"))),
      ElementsAre("cpu_atom 0x5d0 0x1e 0x0 precise=2 cpus=2-3",
                  "cpu_atom 0x6d0 0x0 0x0 precise=2 cpus=2-3", "cpu_core 0x8203 0x0 0x0 cpus=0-1",
                  "cpu_core 0x1cd 0x1e 0x0 precise=2 cpus=0-1 leader=2",
                  "cpu_core 0x2cd 0x0 0x0 precise=2 cpus=0-1", kTrackerOutline));
  const EventPlan three = plan_on(MachineTree("arrow-lake-h"), {.types = AccessTypes::kLoads});
  ASSERT_THAT(outline(three),
              ElementsAre("cpu_atom 0x5d0 0x1e 0x0 precise=2 cpus=2",
                          "cpu_core 0x1cd 0x1e 0x0 precise=2 cpus=0-1",
                          "cpu_lowpower 0x5d0 0x1e 0x0 precise=2 cpus=3", kTrackerOutline));
  EXPECT_EQ(three.events[0].attr.type, 10);
  EXPECT_EQ(three.events[2].attr.type, 11);
}

TEST(IntelPlan, AKindOfCoreWithNoChosenOrOnlineCpuIsLeftOut) {
  MachineTree tree("alder-lake");
  const Request on_one{.types = AccessTypes::kStores, .target = Target::kCpuWide, .cpus = {{3}}};
  EXPECT_THAT(outline(plan_on(tree, on_one)),
              ElementsAre("cpu_atom 0x6d0 0x0 0x0 precise=2 cpus=3", kTrackerOutline));
  tree.write("sys/devices/system/cpu/online", "0-1\n");
  EXPECT_THAT(outline(plan_on(tree, {.types = AccessTypes::kStores})),
              ElementsAre("cpu_core 0x2cd 0x0 0x0 precise=2 cpus=0-1"));
}

TEST(IntelPlan, TheThresholdReplacesTheAliasesAndIsKeptInRangeAloud) {
  const MachineTree tree("skylake");
  const EventPlan exact = plan_on(tree, {.ldlat_cycles = 128});
  EXPECT_EQ(exact.events[0].attr.config1, 128);
  EXPECT_THAT(exact.notes, IsEmpty());
  const EventPlan low = plan_on(tree, {.ldlat_cycles = 0});
  EXPECT_EQ(low.events[0].attr.config1, 3);
  EXPECT_THAT(low.notes, ElementsAre(HasSubstr("3 cycles, not 0")));
  const EventPlan high = plan_on(tree, {.ldlat_cycles = 70000});
  EXPECT_EQ(high.events[0].attr.config1, 0xffff);
  EXPECT_EQ(high.ldlat_cycles, 0xffff);
  EXPECT_THAT(high.notes, ElementsAre(HasSubstr("65535 cycles, not 70000")));
}

TEST(IntelPlan, AShortPeriodIsRaisedAloud) {
  const EventPlan plan = plan_on(MachineTree("alder-lake"), {.period = 10});
  EXPECT_EQ(plan.events[0].attr.sample_period, 128);
  EXPECT_FALSE(plan.events[0].attr.freq);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("128, not 10")));
}

TEST(IntelPlan, PrecisionStaysWithinThePmusAndAboveZero) {
  MachineTree tree("nehalem");
  EXPECT_EQ(plan_on(tree).events[0].lowest_precise_ip, 1);
  tree.write("@cpu/caps/max_precise", "1\n");
  EXPECT_THAT(outline(plan_on(tree)), ElementsAre(HasSubstr("precise=1")));
  EXPECT_THAT(plan_on(tree).notes, Contains(HasSubstr("next instruction")));
  tree.remove("@cpu/caps");
  EXPECT_THAT(outline(plan_on(tree)), ElementsAre(HasSubstr("precise=2")));
}

TEST(IntelPlan, HybridPmusListTheEventsEvenWithoutPebs) {
  MachineTree tree("alder-lake");
  tree.write("@cpu_core/caps/max_precise", "0\n").write("@cpu_atom/caps/max_precise", "0\n");
  EXPECT_EQ(plan_on(tree).backend, "timer");
}

}  // namespace
}  // namespace memprof::backend
