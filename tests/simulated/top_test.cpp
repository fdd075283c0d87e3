#include <nlohmann/json.hpp>

#include "simulation.h"

namespace memprof::test {
namespace {

class TopOnHardware : public testing::TestWithParam<const char*> {};

TEST_P(TopOnHardware, ShowsAndSavesWhatRecordWouldHave) {
  const Accesses accesses =
      repeated(5, {.level = FakeLevel::kRam, .latency = 300, .cpu = 1, .thread = 1, .ticks = 2},
               repeated(3, {.level = FakeLevel::kL2}));
  Simulation recorded(GetParam());
  ASSERT_EQ(recorded.record({}, accesses).status, 0);

  Simulation live(GetParam());
  const Outcome outcome = live.run_on_program(
      {"top", "-o", live.file(), "-w", "600", "-d", "3600", "-s", "mem,dso", "--format", "json"},
      accesses);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  nlohmann::json shown = nlohmann::json::parse(outcome.out);
  shown.erase("window");
  EXPECT_EQ(shown, nlohmann::json::parse(live.report("mem,dso")));
  // Which ticks wait is drawn by the thread's id, so only the rest is the same in two runs.
  EXPECT_EQ(live.counts("comm,dso"), recorded.counts("comm,dso"));
  EXPECT_THAT(live.counts("mem,comm"), testing::Contains(testing::Pair("L2 hit|fake-program", 3)));
  EXPECT_EQ(json_at(outcome.out, "/wait/cpu_ns"), json_at(recorded.report("mem"), "/wait/cpu_ns"));
}

INSTANTIATE_TEST_SUITE_P(Machines, TopOnHardware,
                         testing::Values("sapphire-rapids", "zen4", "neoverse-n1", "power10"));

}  // namespace
}  // namespace memprof::test
