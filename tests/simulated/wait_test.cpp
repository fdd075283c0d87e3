// The clock ticks beside each hardware backend's samples, and the wait that they give.

#include <algorithm>
#include <cerrno>

#include "memprof/access/profile.h"
#include "simulation.h"

namespace memprof::test {
namespace {

using access::Cause;
using WaitByCause = std::map<Cause, std::uint64_t>;

constexpr std::uint64_t kTickNs = 1'000'000'000 / 997;

struct Times {
  std::uint64_t cpu_ns = 0;
  WaitByCause wait_ns;
};

Times times_in(const std::string& file) {
  access::Profile profile(file);
  Times times;
  profile.for_each_batch(1, [&](unsigned, std::span<access::Access> batch) {
    for (const access::Access& access : batch) {
      times.cpu_ns += access.cpu_ns;
      if (access.amount != 0) {
        times.wait_ns[access.cause] += access.amount;
      }
    }
  });
  return times;
}

// Three loads that run equally often: 600 ticks are on one from RAM, 300 on one from L3, and 300 on
// a hit.
Accesses three_loads() {
  Accesses all = repeated(
      30, {.level = FakeLevel::kRam, .latency = 300, .cpu = 1, .ticks = 20, .code_offset = 0x1000});
  all = repeated(
      30, {.level = FakeLevel::kL3, .latency = 70, .cpu = 2, .ticks = 10, .code_offset = 0x2000},
      all);
  return repeated(
      30, {.level = FakeLevel::kL1, .latency = 35, .cpu = 3, .ticks = 10, .code_offset = 0x3000},
      all);
}

// What a hit would have cost is no wait, and the ticks that stand for that are drawn by lot.
auto most_of_ticks(std::uint64_t ticks) {
  return AllOf(testing::Gt(ticks * kTickNs * 4 / 5), testing::Le(ticks * kTickNs));
}

class HardwareWait : public testing::TestWithParam<const char*> {};

TEST_P(HardwareWait, IsTheTimeOfTheTicksAtLoadsThatMiss) {
  for (const std::vector<std::string>& options :
       {std::vector<std::string>{}, {"-t", "load"}, {"-a"}, {"-g", "-c", "8192"}}) {
    SCOPED_TRACE(testing::PrintToString(options));
    Simulation machine(GetParam());
    const Outcome outcome = machine.record(options, three_loads());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Times times = times_in(machine.file());
    EXPECT_EQ(times.cpu_ns, 1200 * kTickNs);
    EXPECT_THAT(times.wait_ns, ElementsAre(testing::Pair(Cause::kL3, most_of_ticks(300)),
                                           testing::Pair(Cause::kRam, most_of_ticks(600))));
  }
}

TEST_P(HardwareWait, EveryTickIsKeptWhateverTheType) {
  Simulation machine(GetParam());
  machine.record({"-t", "store"}, three_loads());
  EXPECT_EQ(times_in(machine.file()).cpu_ns, 1200 * kTickNs);
}

TEST_P(HardwareWait, AKernelThatRefusesTheClockStillGivesSamples) {
  Simulation machine(GetParam());
  machine.kernel().also_refuse = [](const OpenCall& call) {
    return call.attr.type == abi::kTypeSoftware && call.attr.freq ? EINVAL : 0;
  };
  EXPECT_THAT(machine.record({}, three_loads()).err, HasSubstr("without clock ticks"));
  EXPECT_FALSE(access::Profile(machine.file()).has_ticks());
  EXPECT_EQ(machine.counts("mem"), (SampleCounts{{"L1 hit", 30}, {"L3 hit", 30}, {"RAM hit", 30}}));
}

INSTANTIATE_TEST_SUITE_P(Backends, HardwareWait,
                         testing::Values("skylake", "sapphire-rapids", "alder-lake", "zen4",
                                         "neoverse-n1", "power10"));

TEST(ClockTicks, AreNotAmongTheSamplesThatRecordCounts) {
  Simulation machine("zen4");
  EXPECT_THAT(machine.record({}, three_loads()).err,
              AllOf(HasSubstr(" 90 samples"), Not(HasSubstr("no data address"))));
}

TEST(ClockTicks, GiveWayWhenDescriptorsRunOut) {
  Simulation machine("zen4");
  FakeKernel& kernel = machine.kernel();
  kernel.also_refuse = [&](const OpenCall&) { return kernel.open_descriptors() >= 6 ? EMFILE : 0; };
  EXPECT_THAT(machine.record({}, three_loads()).err,
              AllOf(HasSubstr("without clock ticks"), HasSubstr("ulimit -Hn")));
  EXPECT_EQ(machine.counts("op"), (SampleCounts{{"LOAD", 90}}));
}

}  // namespace
}  // namespace memprof::test
