#include <unistd.h>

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

}  // namespace
}  // namespace memprof::test
