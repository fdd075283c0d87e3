#include <algorithm>
#include <cerrno>
#include <random>

#include "fake_kernel/fake_kernel.h"
#include "plans.h"

namespace memprof::backend {
namespace {

TEST(Choice, AutoSaysWhatItTookAndWhy) {
  EXPECT_THAT(choice_on(MachineTree("skylake")).announcement,
              ElementsAre(HasSubstr("using the intel backend")));
  EXPECT_THAT(choice_on(MachineTree("guest-without-pebs")).announcement,
              ElementsAre(AllOf(HasSubstr("KVM guest no PEBS"), HasSubstr("sudo will not help")),
                          HasSubstr("no probe backend: the agent was not found"),
                          HasSubstr("using the timer backend")));
}

TEST(Choice, ANamedBackendNeverFallsBack) {
  const MachineTree guest("guest-without-pmu");
  EXPECT_THAT(error_on(guest, {.backend = "hardware"}), HasSubstr("1: cannot use the intel"));
  EXPECT_THAT(error_on(guest, {.backend = "arm-spe"}), HasSubstr("needs an arm64 processor"));
  EXPECT_THAT(error_on(guest, {.backend = "probe"}), HasSubstr("1: cannot use the probe"));
  EXPECT_THAT(error_on(guest, {.backend = "timmer"}),
              AllOf(HasSubstr("2: "), HasSubstr("'timer'")));
  EXPECT_EQ(plan_on(MachineTree("zen4"), {.backend = "hardware"}).backend, "amd-ibs");
  EXPECT_EQ(plan_on(MachineTree("zen4"), {.backend = "timer"}).backend, "timer");
}

TEST(Choice, SysfsAloneIsEnoughToFindTheHardware) {
  for (const char* name : {"skylake", "zen4", "power10"}) {
    MachineTree tree(name);
    const std::string backend = plan_on(tree).backend;
    EXPECT_EQ(plan_on(tree.remove("proc")).backend, backend) << name;
  }
}

TEST(Choice, RefusesRequestsThatMakeNoSense) {
  const MachineTree tree("skylake");
  EXPECT_THAT(error_on(tree, {.frequency_hz = 10, .period = 1000}), HasSubstr("2: -F and -c"));
  EXPECT_THAT(error_on(tree, {.period = 0}), HasSubstr("2: "));
  EXPECT_THAT(error_on(tree, {.cpus = {{3, 4}}}), HasSubstr("choose among 0-3"));
}

TEST(Choice, WhatNeedsPrivilegeIsAnErrorAndNoReasonToFallBack) {
  MachineTree tree("skylake", User::kOrdinary);
  EXPECT_THAT(error_on(tree, {.target = Target::kCpuWide}), HasSubstr("paranoid=0"));
  EXPECT_THAT(error_on(tree, {.scope = Scope::kKernelOnly}), HasSubstr("paranoid=1"));
  EXPECT_THAT(error_on(tree, {.physical_addresses = true}), HasSubstr("paranoid=1"));
  EXPECT_THAT(choice_on(tree).headline, HasSubstr("user code only"));
  EXPECT_THAT(plan_on(tree, {.scope = Scope::kUserOnly}).notes, IsEmpty());
  EXPECT_FALSE(plan_on(tree.set_paranoid(1)).events[0].attr.exclude_kernel);
}

TEST(Choice, TheFrequencyStaysWithinTheKernelsLimitAloud) {
  MachineTree tree("skylake");
  tree.write("proc/sys/kernel/perf_event_max_sample_rate", "1500\n");
  const EventPlan plan = plan_on(tree);
  EXPECT_EQ(plan.events[1].attr.sample_period, 1500);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("1,500 Hz")));
}

TEST(Choice, AnOldKernelGetsOnlyTheFieldsThatItKnows) {
  MachineTree tree("skylake");
  tree.write("proc/sys/kernel/osrelease", "5.4.0\n");
  const EventPlan plan = plan_on(tree, {.data_page_size = true});
  const abi::EventAttr& attr = plan.events[0].attr;
  EXPECT_TRUE(attr.samples(abi::kSampleWeight));
  EXPECT_FALSE(attr.samples(abi::kSampleWeightStruct | abi::kSampleDataPageSize));
  EXPECT_EQ(attr.read_format & abi::kReadLost, 0);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("Linux 5.11")));
}

TEST(Choice, TheKernelsAnswersOutweighItsReleaseAndItsSettings) {
  MachineTree tree("skylake", User::kOrdinary);
  tree.write("proc/sys/kernel/osrelease", "4.18.0\n").set_paranoid(3);
  test::FakeKernel kernel(tree);
  kernel.machine().version = 515;
  kernel.machine().has_debian_patch = false;
  const EventPlan plan = choose_backend(examine_machine(tree.paths(), kernel), {}, &kernel).plan;
  EXPECT_TRUE(plan.events[0].attr.samples(abi::kSampleWeightStruct));
  EXPECT_EQ(plan.events[0].attr.read_format & abi::kReadLost, 0);
}

TEST(Choice, AutoPassesOverAPmuThatItsDriverRefuses) {
  const MachineTree tree("neoverse-n1");
  test::FakeKernel kernel(tree);
  const int other_profiler = kernel.open({.type = 9, .sample_period = 4096}, -1, 2, -1);
  const Machine machine = examine_machine(tree.paths(), kernel);
  const Choice choice = choose_backend(machine, {}, &kernel);
  EXPECT_EQ(choice.plan.backend, "timer");
  EXPECT_THAT(choice.announcement[0], HasSubstr("arm_spe_0 is held by another profiler"));
  kernel.close(other_profiler);
  EXPECT_EQ(choose_backend(machine, {}, &kernel).plan.backend, "arm-spe");
  EXPECT_EQ(kernel.open_descriptors() + kernel.locked_bytes(), 0);
}

TEST(SamplingEvents, AreTheHardwaresAndThenTheProbesAndTheTimers) {
  const MachineTree tree("sapphire-rapids");
  Machine machine = read_machine(tree.paths());
  machine.agent = find_agent(tree.paths(), "/lib/agent.so");
  const auto events = sampling_events(machine);
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(events[0].name, "cpu/mem-loads/");
  EXPECT_EQ(events[0].attr->config, 0x1cd);
  EXPECT_EQ(events[0].attr->config1, 30);
  EXPECT_EQ(events[1].attr->config, 0x2cd);
  EXPECT_EQ(events[2].backend, "probe");
  EXPECT_EQ(events[3].backend, "timer");
  EXPECT_FALSE(events[0].refusal || events[1].refusal || events[2].refusal || events[3].refusal);
}

TEST(SamplingEvents, SayWhyOneCannotBeUsed) {
  const auto denied = sampling_events(read_machine(MachineTree("zen4", User::kOrdinary).paths()));
  EXPECT_EQ(denied[0].pmu, "ibs_op");
  EXPECT_THAT(denied[0].refusal->cause, HasSubstr("CAP_PERFMON"));
  const auto absent = sampling_events(read_machine(MachineTree("guest-without-pebs").paths()));
  EXPECT_EQ(absent[0].attr, std::nullopt);
  EXPECT_THAT(absent[0].refusal->cause, HasSubstr("PEBS"));
}

Request random_request(std::mt19937& random) {
  const auto pick = [&](const auto&... values) {
    const std::array choices{values...};
    return choices.at(random() % choices.size());
  };
  const auto maybe_number = [&]() -> std::optional<std::uint64_t> {
    return pick(true, false) ? std::nullopt : std::optional(1 + (random() >> (random() % 32)));
  };
  Request request{.types = pick(AccessTypes::kLoads, AccessTypes::kStores, AccessTypes::kBoth),
                  .target = pick(Target::kLaunched, Target::kAttached, Target::kCpuWide),
                  .scope = pick(Scope::kPermitted, Scope::kUserOnly, Scope::kKernelOnly),
                  .ldlat_cycles = maybe_number(),
                  .inherit = pick(true, false),
                  .call_chains = pick(true, false),
                  .physical_addresses = pick(true, false, false),
                  .data_page_size = pick(true, false),
                  .delayed = pick(true, false)};
  (pick(true, false) ? request.period : request.frequency_hz) = maybe_number();
  if (pick(true, false, false)) {
    request.cpus = pick(CpuList{0}, CpuList{3}, CpuList{1, 2});
  }
  return request;
}

void expect_kernel_takes(test::FakeKernel& kernel, const EventPlan& plan, const Request& request) {
  std::map<std::pair<std::size_t, std::uint32_t>, int> fds;
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const PlannedEvent& event = plan.events[index];
    EXPECT_TRUE(event.attr.samples(abi::kSampleIdentifier) && event.attr.sample_id_all);
    EXPECT_EQ(event.attr.size, abi::kPortableAttrSize);
    for (const std::uint32_t cpu : event.cpus) {
      const int fd =
          kernel.open(event.attr, request.target == Target::kCpuWide ? -1 : 77,
                      static_cast<int>(cpu), event.leader ? fds.at({*event.leader, cpu}) : -1);
      EXPECT_GE(fd, 0) << event.name << ": " << errno_text(-fd);
      fds[{index, cpu}] = fd;
    }
  }
  for (const auto& entry : fds) {
    kernel.close(entry.second);
  }
}

void expect_one_tracker_from_the_start(const EventPlan& plan, const Request& request) {
  const auto tracks = [](const PlannedEvent& event) { return event.attr.mmap; };
  ASSERT_EQ(std::ranges::count_if(plan.events, tracks), 1);
  const PlannedEvent& tracker = *std::ranges::find_if(plan.events, tracks);
  EXPECT_EQ(cpu_list_text(tracker.cpus), "0-3");
  EXPECT_TRUE(tracker.attr.mmap_data && tracker.attr.mmap2 && tracker.attr.comm &&
              tracker.attr.task);
  EXPECT_EQ(tracker.attr.enable_on_exec, request.target == Target::kLaunched);
  EXPECT_TRUE(!request.delayed || tracker.role == EventRole::kTracks);
}

class EveryMachine : public testing::TestWithParam<std::string> {};

// Plans are made from files alone here, so no trial can hide one that the driver would refuse.
TEST_P(EveryMachine, TheKernelTakesEveryPlanThatIsMade) {
  std::mt19937 random(1);
  MachineTree tree(GetParam());
  int plans = 0;
  for (const User user : {User::kRoot, User::kOrdinary, User::kPerfmon, User::kNamespaceRoot}) {
    for (const int paranoid : {-1, 1, 2, 3}) {
      test::FakeKernel kernel(tree.set_user(user).set_paranoid(paranoid));
      const Machine machine = read_machine(tree.paths());
      for (int round = 0; round < 40; ++round) {
        const Request request = random_request(random);
        std::optional<EventPlan> plan;
        try {
          plan = choose_backend(machine, request).plan;
        } catch (const Error& error) {
          EXPECT_FALSE(user == User::kRoot && GetParam() != "power8") << error.what();
          continue;
        }
        ++plans;
        expect_kernel_takes(kernel, *plan, request);
        expect_one_tracker_from_the_start(*plan, request);
      }
    }
  }
  EXPECT_TRUE(GetParam() == "power8" ? plans == 0 : plans > 300) << plans;
}

INSTANTIATE_TEST_SUITE_P(Choice, EveryMachine, testing::ValuesIn(test::machine_names()),
                         [](const auto& info) {
                           std::string name = info.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace memprof::backend
