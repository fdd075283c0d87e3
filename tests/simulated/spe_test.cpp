#include <unistd.h>

#include <algorithm>

#include "memprof/base/text.h"
#include "simulation.h"
#include "support/spe_packets.h"

namespace memprof::test {
namespace {

// Three threads that take turns on two CPUs, each with a level of its own.
Accesses threads_taking_turns() {
  Accesses all;
  for (std::uint32_t turn = 0; turn < 12; ++turn) {
    const std::uint32_t thread = turn % 3;
    all =
        repeated(1 + thread,
                 {.level = static_cast<FakeLevel>(thread), .cpu = turn % 2, .thread = thread}, all);
  }
  return all;
}

std::vector<std::uint64_t> counts_in_order(const SampleCounts& counts) {
  std::vector<std::uint64_t> values;
  for (const auto& entry : counts) {
    values.push_back(entry.second);
  }
  return values;
}

TEST(Spe, ThreadsAreKnownFromContextPacketsOrElseFromSwitches) {
  for (const User user : {User::kRoot, User::kOrdinary}) {
    Simulation machine("neoverse-n1", user);
    machine.record({}, threads_taking_turns());
    EXPECT_THAT(counts_in_order(machine.counts("mem,tid")), ElementsAre(4, 8, 12));
    EXPECT_EQ(machine.counts("tid").size(), 3);
  }
}

TEST(Spe, OnWholeCpusThreadsAreKnownFromSwitches) {
  Simulation machine("neoverse-n1");
  machine.kernel().machine().pid_in_contextidr = false;
  machine.record({"-a"}, threads_taking_turns());
  EXPECT_EQ(machine.counts("mem,tid,dso"), (SampleCounts{{"L1 hit|4242|fake-program", 4},
                                                         {"L2 hit|4243|fake-program", 8},
                                                         {"L3 hit|4244|fake-program", 12}}));
}

TEST(Spe, TheTraceGoesOnAfterItsBufferWasFull) {
  const auto capacity = 2 * static_cast<std::size_t>(::getpagesize()) / kSpeRecordBytes - 1;
  Simulation machine("neoverse-n1");
  machine.kernel().queue_burst(repeated(capacity + 50, {.level = FakeLevel::kL1}));
  machine.kernel().queue_burst(repeated(capacity + 50, {.level = FakeLevel::kL2}));
  const Outcome outcome = machine.record({"-m", "8,2"}, repeated(9, {.level = FakeLevel::kRam}));
  EXPECT_THAT(outcome.err, HasSubstr("truncated 2 times"));
  EXPECT_EQ(machine.counts("mem"),
            (SampleCounts{{"L1 hit", capacity}, {"L2 hit", capacity}, {"RAM hit", 9}}));
  EXPECT_THAT(machine.run({"report", "-i", machine.file()}).out, HasSubstr("2 gaps"));
}

TEST(Spe, AnOrdinaryUserWithNoMemlockAllowanceStillRecords) {
  Simulation machine("neoverse-n1", User::kOrdinary);
  machine.kernel().machine().memlock_bytes = 0;
  EXPECT_EQ(machine.record({}, repeated(5, {})).status, 0);
  EXPECT_EQ(machine.counts("mem"), (SampleCounts{{"L1 hit", 5}}));
}

// perf 6.1 says "L1 or L1 hit" and "Local RAM or RAM hit". Later ones say what we do.
SampleCounts levels_in_perfs_report(const std::string& report) {
  SampleCounts counts;
  for (const std::string_view line : split(report, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (!line.starts_with('#') && words.size() >= 3) {
      const bool known = words.back() == "hit";
      counts[known ? std::string(words[words.size() - 2]) + " hit" : "null"] +=
          parse_unsigned(words[1]).value_or(0);
    }
  }
  return counts;
}

TEST(Spe, StockPerfCountsEachLevelOfOurFileAsWeDo) {
  if (!is_installed("perf") || run_program({"perf", "--version"}).status != 0) {
    GTEST_SKIP() << "perf is not installed";
  }
  for (const User user : {User::kRoot, User::kOrdinary}) {
    Simulation machine("neoverse-n1", user);
    machine.kernel().queue_burst(threads_taking_turns());
    machine.record({}, repeated(5, {.op = FakeOp::kStore, .cpu = 2},
                                repeated(17, {.level = FakeLevel::kRam, .cpu = 3})));
    const SampleCounts expected{
        {"L1 hit", 4}, {"L2 hit", 8}, {"L3 hit", 12}, {"RAM hit", 17}, {"null", 5}};
    EXPECT_EQ(machine.counts("mem"), expected);
    // M asks for the memory samples alone; by default perf repeats each under several events.
    const Outcome perf = run_program({"perf", "report", "-i", machine.file(), "--itrace=M",
                                      "--mem-mode", "-n", "--stdio", "--sort=mem"});
    EXPECT_EQ(levels_in_perfs_report(perf.out), expected) << perf.out << perf.err;
  }
}

}  // namespace
}  // namespace memprof::test
