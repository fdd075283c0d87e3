#include "agent/agent_fixture.h"
#include "memprof/base/text.h"

// Samples in mappings that come and go between two readings of the map are kept and rightly named,
// or else counted.
namespace memprof::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Where mapping_habits.c puts its brief mappings.
bool is_fresh(std::uint64_t address) { return address >> 40 == 0x20; }

class NewMappings : public Agent {
 protected:
  // Sets `outcome`, or skips. Bursts come at their default rate, for which the budgets are made.
  void run(const Words& habit) {
    Words line{"--no-heap", "--", habits};
    line.insert(line.end(), habit.begin(), habit.end());
    outcome = probe(line);
    require_success(outcome, habit);
  }

  Outcome outcome;
};

class AmongOthers : public NewMappings, public testing::WithParamInterface<Words> {
 protected:
  void run_habit(const std::string& name) {
    Words habit = GetParam();
    habit.insert(habit.begin(), name);
    run(habit);
  }
};

// Without ioctl, the agent does as it must before Linux 6.11.
INSTANTIATE_TEST_SUITE_P(Mappings, AmongOthers,
                         testing::Values(Words{"0", "threaded"}, Words{"10000", "ioctl"},
                                         Words{"60000"}),
                         [](const auto& test) { return "Of" + test.param[0]; });

TEST_P(AmongOthers, FreshMemoryIsRead) {
  run_habit("reads_fresh_mappings");
  if (has_stopped()) {
    return;
  }
  const RecordedFile file = recorded();
  std::set<std::uint64_t> bursts_there;
  for (const abi::Sample& access : accesses(file)) {
    if (is_fresh(access.addr)) {
      bursts_there.insert(access.time);
    }
  }
  EXPECT_GT(bursts_there.size(), file.notes.probe.bursts.total() / 4);
  EXPECT_EQ(file.lost, 0);
}

TEST_P(AmongOthers, FreshCodeIsSampled) {
  run_habit("runs_fresh_code");
  if (has_stopped()) {
    return;
  }
  const RecordedFile file = recorded();
  const std::vector<abi::Sample> all = ticks(file);
  EXPECT_GT(std::ranges::count_if(all, is_fresh, &abi::Sample::ip), all.size() / 4);
  EXPECT_EQ(file.lost, 0);
}

TEST_P(AmongOthers, AFileAndMemoryThatTakeTurnsAtOneAddressKeepTheirOwnNames) {
  run_habit("alternates_mappings");
  if (has_stopped()) {
    return;
  }
  const std::string rows = report({"--sort=daddr,dso_daddr", "--format=csv"});
  std::set<std::string> names;
  for (const std::string_view row : split(rows, '\n')) {
    if (const auto cells = split(row, ',');
        cells.size() > 2 && cells[0] == "probe-accesses" && cells[1].starts_with("0x20000000000")) {
      names.insert(std::string(cells[1]) + ' ' + std::string(cells[2]));
    }
  }
  EXPECT_THAT(names, testing::ElementsAre("0x200000000000 habits", ContainsRegex("01 .*anon")));
}

TEST_F(NewMappings, MemoryThatCannotBeLookedUpIsCounted) {
  run({"reads_fresh_mappings", "0", "openat"});
  if (has_stopped()) {
    return;
  }
  perfdata::BurstCounts bursts = recorded().notes.probe.bursts;
  EXPECT_GT(bursts.by_ending["new_mapping"], bursts.total() / 2);
  EXPECT_THAT(outcome.err, ContainsRegex("warning: .*could not be looked up.*ended early"));
  EXPECT_THAT(report({}), HasSubstr("could not be looked up"));
}

TEST_F(NewMappings, CodeThatCannotBeLookedUpKeepsItsCpuTimeAndGetsNoName) {
  run({"runs_fresh_code", "0", "openat"});
  if (has_stopped()) {
    return;
  }
  const RecordedFile file = recorded();
  const std::vector<abi::Sample> all = ticks(file);
  const std::ptrdiff_t unnamed = std::ranges::count(all, channel::kUnnamedIp, &abi::Sample::ip);
  EXPECT_GT(unnamed, all.size() / 2);
  EXPECT_EQ(std::ranges::count_if(all, is_fresh, &abi::Sample::ip), 0);
  EXPECT_EQ(file.notes.probe.bursts.unnamed_ticks, unnamed);
  EXPECT_GT(file.notes.counts.command.ticked_ns, file.notes.counts.command.cpu_ns / 2);
  EXPECT_EQ(file.lost, 0);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("has no name"), Not(HasSubstr("buffer"))));
  EXPECT_THAT(report({"--format=json"}), HasSubstr("\"unnamed_ticks\":" + std::to_string(unnamed)));
}

}  // namespace
}  // namespace memprof::test
