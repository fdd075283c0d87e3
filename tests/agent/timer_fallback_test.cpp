#include <fmt/format.h>

#include "agent/agent_fixture.h"
#include "memprof/host/system_files.h"
#include "support/skip.h"

// Processes that the agent leaves, or is kept out of, in a recording by the probe.
namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr std::uint64_t kMillisecondNs = 1'000'000;

class HandedOver : public Agent {
 protected:
  void SetUp() override {
    Agent::SetUp();
    SKIP_IF(!has_stopped() && has_sampling_pmu(), kSamplingPmu);
  }

  Outcome record_by_default(Words command, Words options = {}) const {
    options.insert(options.begin(), "record");
    options.emplace_back("--");
    command.insert(command.begin(), options.begin(), options.end());
    return memprof(command, folder.path());
  }

  // By pid.
  std::map<std::uint32_t, std::uint64_t> milliseconds_of(std::uint64_t event_id) const {
    std::map<std::uint32_t, std::uint64_t> times;
    for (const abi::Sample& tick : samples_of(recorded(), event_id)) {
      times[tick.pid] += tick.period;
    }
    std::ranges::for_each(times, [](auto& entry) { entry.second /= kMillisecondNs; });
    return times;
  }

  // A limit on memory keeps the agent out of any program.
  Words without_agent(const std::string& seconds) const {
    return {"sh", "-c", fmt::format("ulimit -v 4000000; {} {}; true", gather, seconds)};
  }

  std::string generates = agent_program("generates");
};

TEST_F(HandedOver, GeneratedCodeThatMakesSystemCallsIsNotHarmed) {
  for (const char* way : {"mmap", "mprotect", "pkey_mprotect", "syscall", "shmat", "personality"}) {
    for (const char* deed : {"reset", "filter"}) {
      SKIP_IF(run_program({generates, way, deed}).status == kRefused, kConfined) << way;
      const Outcome outcome = record_by_default({generates, way, deed});
      EXPECT_EQ(outcome.out, "survived\n") << way << " " << deed;
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_THAT(outcome.err, HasSubstr("pass --backend probe"));
      EXPECT_THAT(unsampled(recorded()), ElementsAre("generates generated_code"));
    }
  }
}

TEST_F(HandedOver, AKnownCompilerKeepsTheProbeButNotForItsProgramsOwnCalls) {
  const std::string compiler = agent_program("compiles");
  for (const char* way : {"mmap", "mprotect"}) {
    ASSERT_EQ(record_by_default({compiler, way, "nothing"}).status, 0);
    EXPECT_THAT(unsampled(recorded()), IsEmpty());
  }
  EXPECT_EQ(record_by_default({compiler, "pointer", "reset"}).out, "survived\n");
  EXPECT_THAT(unsampled(recorded()), ElementsAre("compiles generated_code"));
}

TEST_F(HandedOver, TheUserMayInsistOnTheProbe) {
  ASSERT_EQ(probe({generates, "mmap", "nothing"}).status, 0);
  EXPECT_THAT(unsampled(recorded()), IsEmpty());
}

TEST_F(HandedOver, AChildWithoutTheAgentGetsTheTimerAndItsWaitIsABound) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  const Outcome outcome = record_by_default(without_agent("0.5"), {"-g"});
  EXPECT_THAT(outcome.err, HasSubstr("no levels or heap names: gather (pid "));
  EXPECT_THAT(milliseconds_of(channel::kTimerEventId),
              ElementsAre(testing::Pair(testing::_, AllOf(testing::Gt(200), testing::Lt(600)))));
  EXPECT_THAT(report({"--sort=sym,object", "--format=csv"}),
              testing::ContainsRegex("gather,table"));
  EXPECT_THAT(report({"--format=folded"}), HasSubstr(";main;gather "));
  EXPECT_THAT(report({"--format=json"}),
              AllOf(HasSubstr(R"("basis":"upper_bound")"), HasSubstr("timer_only_programs"),
                    Not(HasSubstr("unsampled_programs"))));
}

TEST_F(HandedOver, AChildThatStillHasItsAgentIsNotSampledTwice) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  ASSERT_EQ(record_by_default({generates, "mmap", "fork"}).status, 0);
  const auto by_timer = milliseconds_of(channel::kTimerEventId);
  const std::uint32_t parent = recorded().notes.probe.unsampled.at(0).pid;
  EXPECT_THAT(by_timer, ElementsAre(testing::Key(parent)));
  auto by_agent = milliseconds_of(channel::kTickEventId);
  by_agent.erase(parent);
  EXPECT_THAT(by_agent, ElementsAre(testing::Pair(testing::_, testing::Gt(100))));
}

TEST_F(HandedOver, ManyAtOnceAndAnOrphanAreSampled) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  const std::string script = fmt::format(
      "ulimit -S -v 4000000; ({0} 0.3 &); for run in 1 2 3 4 5 6 7 8; do {0} 0.3 & done; wait",
      gather);
  ASSERT_EQ(record_by_default({"sh", "-c", script}).status, 0);
  EXPECT_EQ(std::ranges::count_if(milliseconds_of(channel::kTimerEventId),
                                  [](const auto& each) { return each.second > 100; }),
            9);
}

TEST_F(HandedOver, ProcessesInNamespacesOfTheirOwnAreSampled) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  SKIP_IF(run_program({"unshare", "-UrpfT", "true"}).status != 0, kConfined);
  const std::string script = fmt::format(
      "unshare -Urpf {0} 0.3 & unshare -Urpf sh -c '{0} 0.3; true' & "
      "unshare -UrpfT --monotonic 1000 {0} 0.3; wait",
      gather);
  EXPECT_THAT(record_by_default({"sh", "-c", script}).err, Not(HasSubstr("not sampled")));
  EXPECT_EQ(std::ranges::count_if(milliseconds_of(channel::kTimerEventId),
                                  [](const auto& each) { return each.second > 100; }),
            3);
  EXPECT_THAT(report({"--sort=sym,object", "--format=csv"}),
              testing::ContainsRegex("gather,table"));
}

TEST_F(HandedOver, TheTimerIsAsFastAsItsBackendSoThatBriefChildrenGetTicks) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  const auto period_with = [&](const Words& options) {
    EXPECT_EQ(record_by_default(without_agent("0.2"), options).status, 0);
    return samples_of(recorded(), channel::kTimerEventId).at(0).period;
  };
  // A kernel lowers its limit when interrupts are slow.
  const auto period_ns = period_with({});
  const auto most_hz = host::read_unsigned("/proc/sys/kernel/perf_event_max_sample_rate");
  EXPECT_THAT(period_ns, AllOf(testing::Ge(kMillisecondNs / 2),
                               testing::Le(1000 * kMillisecondNs /
                                           std::min<std::uint64_t>(most_hz.value_or(2000), 2000))));
  EXPECT_EQ(period_with({"-F", "100"}), 10 * kMillisecondNs);
}

TEST_F(HandedOver, ABurstOfMappingsIsNotLost) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  const Outcome outcome = record_by_default({generates, "mmap", "maps"});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("left to the timer"), Not(HasSubstr("lost"))));
}

TEST_F(HandedOver, TheTimerKeepsToADelay) {
  SKIP_IF(!kernel_gives_timer_events(), kNoPerfEvents);
  const Outcome outcome = record_by_default(without_agent("0.3"), {"-D", "600000"});
  EXPECT_THAT(outcome.err, HasSubstr("left to the timer"));
  EXPECT_THAT(recorded().samples, IsEmpty());
}

TEST_F(HandedOver, WithoutPerfEventsTheChildIsNamedAsNotSampled) {
  Words command = without_agent("0.2");
  command.insert(command.begin(), {program_path("without_perf"), memprof_path(), "record", "--"});
  const Outcome outcome = run_program(command, folder.path());
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("not sampled: gather (pid "));
}

}  // namespace
}  // namespace memprof::test
