#include "memprof/base/error.h"
#include "plans.h"

namespace memprof::backend {
namespace {

class ProbeChoice : public testing::Test {
 protected:
  Machine machine() const {
    Machine described = read_machine(tree->paths());
    described.agent = agent;
    return described;
  }
  Choice choose(const Request& request = {}) const { return choose_backend(machine(), request); }

  std::string error(const Request& request) const {
    try {
      choose(request);
    } catch (const Error& failure) {
      return failure.what();
    }
    return "no error";
  }

  // `auto` takes the timer and says why, and the probe by name is an error that says the same.
  void expect_no_probe(Request request, const std::string& why) const {
    const Choice choice = choose(request);
    EXPECT_EQ(choice.plan.backend, "timer") << why;
    EXPECT_THAT(choice.announcement,
                ElementsAre(HasSubstr("no hardware"),
                            AllOf(HasSubstr("no probe backend: "), HasSubstr(why)),
                            HasSubstr("using the timer")));
    request.backend = "probe";
    EXPECT_THAT(error(request), AllOf(HasSubstr("cannot use the probe backend"), HasSubstr(why)));
  }

  std::optional<MachineTree> tree{"guest-without-pmu"};
  AgentSupport agent{.path = "/opt/lib/agent.so", .installed = true};
};

TEST_F(ProbeChoice, ComesAfterHardwareAndBeforeTheTimer) {
  const Choice choice = choose();
  EXPECT_THAT(choice.announcement,
              ElementsAre(HasSubstr("no hardware"), HasSubstr("using the probe")));
  EXPECT_TRUE(choice.plan.agent.probe && choice.plan.agent.heap);
  EXPECT_THAT(choice.plan.notes, IsEmpty());
  tree.emplace("skylake");
  EXPECT_EQ(choose().plan.backend, "intel");
  EXPECT_EQ(choose({.backend = "probe"}).plan.backend, "probe");
}

TEST_F(ProbeChoice, NeedsNoPermission) {
  for (const char* name : {"guest-without-pmu", "skylake"}) {
    tree.emplace(name, User::kOrdinary).set_paranoid(3);
    EXPECT_EQ(choose().plan.backend, "probe");
    EXPECT_THAT(error({.command_obstacle = "x is static"}),
                AllOf(HasSubstr("perf_event_paranoid"), HasSubstr("x is static")));
  }
}

TEST_F(ProbeChoice, GivesWayForWhatItCannotSample) {
  expect_no_probe({.target = Target::kAttached}, "-p");
  expect_no_probe({.target = Target::kCpuWide}, "-a");
  expect_no_probe({.scope = Scope::kKernelOnly}, "no kernel code");
  expect_no_probe({.inject = false}, "--no-inject");
  expect_no_probe({.command_obstacle = "./x is statically linked"}, "./x is statically linked");
}

TEST_F(ProbeChoice, GivesWayWhereItCannotRun) {
  const AgentSupport sound = agent;
  agent = {.path = "/gone/agent.so"};
  expect_no_probe({}, "not found at /gone/agent.so");
  for (const char* path : {"/my tools/agent.so", "/a:b/agent.so", "/$LIB/agent.so"}) {
    agent = {.path = path, .installed = true};
    expect_no_probe({}, "LD_PRELOAD cannot name");
  }
  (agent = sound).can_time_loads = false;
  expect_no_probe({}, "clock");
  (agent = sound).unreachable = "cannot share memory";
  expect_no_probe({}, "cannot share memory");
  agent = sound;
  tree->write("proc/sys/kernel/osrelease", "5.4.0\n");
  expect_no_probe({}, "Linux 5.10");
  tree.emplace("neoverse-n1").remove("@arm_spe_0");
  expect_no_probe({}, "only x86-64");
}

TEST_F(ProbeChoice, TheRateIsAtMostTheKernelsAndIsChangedAloud) {
  EXPECT_EQ(choose().plan.agent.tick_period_ns, 4'000'000);
  EXPECT_EQ(choose({.frequency_hz = 50}).plan.agent.tick_period_ns, 20'000'000);
  const EventPlan fast = choose({.frequency_hz = 4000}).plan;
  EXPECT_EQ(fast.agent.tick_period_ns, 4'000'000);
  EXPECT_THAT(fast.notes, ElementsAre(HasSubstr("sampling at 250 Hz")));
  EXPECT_THAT(choose({.period = 1000}).plan.notes, ElementsAre(HasSubstr("4,000,000, not 1,000")));
  agent.kernel_hz = 1000;
  EXPECT_EQ(choose({.frequency_hz = 4000}).plan.agent.tick_period_ns, 1'000'000);
  agent.kernel_hz = 100;
  EXPECT_EQ(choose().plan.agent.tick_period_ns, 10'000'000);
  EXPECT_THAT(choose().plan.notes, IsEmpty());
}

TEST_F(ProbeChoice, EveryTickHasABurstOnlyAtARateThatWasAskedForOrIsLow) {
  EXPECT_EQ(choose().plan.agent.ticks_per_burst, 3);
  EXPECT_EQ(choose({.frequency_hz = 250}).plan.agent.ticks_per_burst, 1);
  EXPECT_EQ(choose({.period = 4'000'000}).plan.agent.ticks_per_burst, 1);
  agent.kernel_hz = 100;
  EXPECT_EQ(choose().plan.agent.ticks_per_burst, 1);
}

TEST_F(ProbeChoice, FlagsThatMeanSomethingElseAreNoted) {
  EXPECT_THAT(
      choose({.ldlat_cycles = 50, .physical_addresses = true, .data_page_size = true}).plan.notes,
      ElementsAre(HasSubstr("--ldlat counts clock ticks"), HasSubstr("--phys-data"),
                  HasSubstr("--data-page-size")));
}

TEST_F(ProbeChoice, ItsTwoEventsAreTheSameWithADelayOrOneDirection) {
  const EventPlan plan = choose({.types = AccessTypes::kStores, .delayed = true}).plan;
  ASSERT_EQ(plan.events.size(), 2);
  EXPECT_EQ(plan.events[0].role, EventRole::kBursts);
  EXPECT_EQ(plan.events[1].role, EventRole::kTimerTicks);
  EXPECT_EQ(plan.types, AccessTypes::kStores);
  EXPECT_FALSE(plan.filters_in_software);
}

TEST_F(ProbeChoice, ANamedClockIsTheTimers) {
  EXPECT_EQ(choose({.events = {"task-clock"}}).plan.backend, "timer");
  EXPECT_THAT(error({.backend = "probe", .events = {"task-clock"}}),
              HasSubstr("belongs to the timer"));
}

TEST_F(ProbeChoice, TheAgentIsPreloadedForTheHeapUnderAnyBackend) {
  tree.emplace("skylake");
  EXPECT_EQ(choose().plan.agent.path, agent.path);
  for (const auto& [request, why] : {std::pair(Request{.track_heap = false}, "--no-heap"),
                                     {{.inject = false}, "--no-inject"},
                                     {{.target = Target::kAttached}, "-p"}}) {
    const AgentPlan plan = choose(request).plan.agent;
    EXPECT_TRUE(plan.path.empty() && !plan.heap);
    EXPECT_THAT(plan.why_no_heap, HasSubstr(why));
  }
  const AgentPlan probe = choose({.backend = "probe", .track_heap = false}).plan.agent;
  EXPECT_TRUE(probe.probe && !probe.heap && probe.path == agent.path);
}

}  // namespace
}  // namespace memprof::backend
