#include "plans.h"

namespace memprof::backend {
namespace {

EventPlan plan_of_events(const char* machine, const char* events) {
  return plan_on(MachineTree(machine), {.events = {events}});
}

TEST(NamedEvents, TheLoadEventKeepsItsTermsAndGetsItsLeader) {
  const auto expected =
      ElementsAre("cpu 0x8203 0x0 0x0 cpus=0-3", "cpu 0x1cd 0x32 0x0 precise=2 cpus=0-3 leader=0",
                  kTrackerOutline);
  for (const char* spelling : {"cpu/mem-loads,ldlat=50/", "cpu/event=0xcd,umask=1,ldlat=50/P",
                               "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=50/pp}"}) {
    const EventPlan plan = plan_of_events("sapphire-rapids", spelling);
    EXPECT_THAT(outline(plan), expected) << spelling;
    EXPECT_EQ(plan.types, AccessTypes::kLoads);
    EXPECT_EQ(plan.ldlat_cycles, 50);
  }
}

TEST(NamedEvents, ABareNameCoversEveryKindOfCore) {
  EXPECT_THAT(
      outline(plan_of_events("alder-lake", "mem-stores")),
      ElementsAre(HasSubstr("cpu_atom 0x6d0"), HasSubstr("cpu_core 0x2cd"), kTrackerOutline));
  EXPECT_THAT(plan_of_events("alder-lake", "cpu_core/mem-stores/").notes,
              ElementsAre(HasSubstr("nothing is sampled on CPUs 2-3")));
}

TEST(NamedEvents, ModifiersAndRateTermsApply) {
  const abi::EventAttr attr =
      plan_on(MachineTree("skylake"),
              {.frequency_hz = 99, .events = {"cpu/mem-stores,period=1000/uppp"}})
          .events[0]
          .attr;
  EXPECT_TRUE(attr.exclude_kernel && !attr.freq);
  EXPECT_EQ(attr.sample_period, 1000);
  EXPECT_EQ(std::uint64_t{attr.precise_ip}, 3);
}

TEST(NamedEvents, AnotherCoreEventComesWithAWarningAndFollowsTheRequestsRate) {
  const EventPlan plan = plan_on(MachineTree("skylake"),
                                 {.frequency_hz = 99, .events = {"mem_inst_retired.all_loads"}});
  EXPECT_THAT(outline(plan), ElementsAre("cpu 0x81d0 0x0 0x0 precise=2 cpus=0-3"));
  EXPECT_EQ(plan.events[0].attr.sample_period, 99);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("neither mem-loads nor mem-stores")));
}

TEST(NamedEvents, ATablesEventKeepsItsPeriodUnderAnyName) {
  for (const char* event : {"mem_inst_retired.all_loads/period=5000/",
                            "cpu/mem_inst_retired.all_loads,period=5000,name=loads/"}) {
    const abi::EventAttr attr = plan_of_events("skylake", event).events.at(0).attr;
    EXPECT_FALSE(attr.freq) << event;
    EXPECT_EQ(attr.sample_period, 5000) << event;
  }
}

TEST(NamedEvents, IbsAndSpeGetWhatTheirDriversNeed) {
  EXPECT_THAT(outline(plan_of_events("zen5", "ibs_op/cnt_ctl=1/u")),
              ElementsAre("ibs_op 0x80000 0x0 0x1 cpus=0-3"));
  const EventPlan spe = plan_of_events("neoverse-n1", "arm_spe_0/store_filter=1,min_latency=7/");
  EXPECT_THAT(outline(spe), ElementsAre("arm_spe_0 0x400000001 0x0 0x7 cpus=0-3", kTrackerOutline));
  EXPECT_EQ(spe.types, AccessTypes::kStores);
}

TEST(NamedEvents, PerfMemsShortNamesStandForTheBackendsOwn) {
  EXPECT_THAT(outline(plan_of_events("skylake", "ldlat-loads")),
              ElementsAre("cpu 0x1cd 0x1e 0x0 precise=2 cpus=0-3"));
  EXPECT_EQ(plan_of_events("neoverse-n1", "spe-store").types, AccessTypes::kStores);
  EXPECT_THAT(error_on(MachineTree("guest-without-pmu"), {.events = {"ldlat-loads"}}),
              HasSubstr("no PMU"));
}

TEST(NamedEvents, OneThatTheMachineLacksGetsTheCause) {
  for (const char* event : {"mem-loads", "cpu/mem-stores/P"}) {
    EXPECT_THAT(error_on(MachineTree("guest-without-pmu"), {.events = {event}}),
                HasSubstr("KVM guest no PMU"));
  }
}

TEST(NamedEvents, AClockMeansTheTimer) {
  EXPECT_EQ(plan_of_events("skylake", "cpu-clock").backend, "timer");
}

TEST(NamedEvents, ThoseThatCannotSampleMemoryAreRefused) {
  const MachineTree tree("skylake");
  const auto error_of = [&](const char* events) { return error_on(tree, {.events = {events}}); };
  EXPECT_THAT(error_of("page-faults"), HasSubstr("does not sample memory"));
  EXPECT_THAT(error_of("list"), HasSubstr("run `memprof list-events`"));
  EXPECT_THAT(error_of("cycles"), HasSubstr("does not sample memory"));
  EXPECT_THAT(error_of("mem-lods"), HasSubstr("mem-loads"));
  EXPECT_THAT(error_of("mem-loads,cpu-clock"), HasSubstr("belongs to the timer backend"));
  EXPECT_THAT(error_of("mem-loads:u,mem-stores:k"), HasSubstr("both asked for"));
  EXPECT_THAT(error_of("mem-loads:G"), HasSubstr("modifier"));
  EXPECT_THAT(error_of("cpu/mem-loads,period=0/"), HasSubstr("never be sampled"));
  EXPECT_THAT(error_of("ldlat-loads,mem-stores"), HasSubstr("short names"));
  EXPECT_THAT(error_on(tree, {.types = AccessTypes::kStores, .events = {"mem-loads"}}),
              HasSubstr("none of the events samples stores"));
  EXPECT_THAT(error_on(MachineTree("zen4"), {.events = {"cpu/event=0x29/"}}),
              HasSubstr("PMU cpu cannot sample memory"));
  EXPECT_THAT(error_on(MachineTree("guest-without-pebs"), {.events = {"cpu/event=0xcd,umask=1/"}}),
              HasSubstr("no PEBS"));
}

}  // namespace
}  // namespace memprof::backend
