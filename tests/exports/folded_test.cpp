#include <fmt/core.h>

#include "exports/export_fixture.h"
#include "memprof/base/text.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

using Folded = Exporting;

TEST_F(Folded, StacksRunFromTheThreadToTheLeafAndWeighTheirLatency) {
  add_small_program();
  const Outcome outcome = report("--format folded");
  EXPECT_EQ(outcome.out, "[app];main;walk;find 1200\n[helper];main;walk 120\n");
  EXPECT_THAT(outcome.err, HasSubstr("The weights are latency, in cycles"));
}

TEST_F(Folded, SeveralEventsHaveATowerEach) {
  add_small_program();
  EXPECT_EQ(output("--format folded -s sym --weight samples"),
            "[cpu/mem-loads,ldlat=30/P];main;walk 4\n"
            "[cpu/mem-loads,ldlat=30/P];main;walk;find 3\n"
            "[cpu/mem-stores/P];main 4\n");
}

TEST_F(Folded, KeysStandOnEitherSideOfTheStack) {
  add_small_program();
  EXPECT_EQ(output("--format folded -s tid,sym,mem"),
            "[tid 100];main;walk;find;[RAM hit] 1200\n[tid 101];main;walk;[L1 hit] 120\n");
  EXPECT_EQ(output("--format folded -s phys_daddr --no-callers"),
            "find;[phys_daddr unknown] 1200\nwalk;[phys_daddr unknown] 120\n");
}

TEST_F(Folded, FiltersApply) {
  add_small_program();
  EXPECT_EQ(output("--format folded -t store"), "[app];main 4\n");
  EXPECT_EQ(output("--format folded --comms helper"), "[helper];main;walk 120\n");
  EXPECT_EQ(output("--format folded --time 2.5,"), "[app];main;walk;find 600\n");
  const Outcome none = report("--format folded --pid 7");
  EXPECT_EQ(none.out, "");
  EXPECT_THAT(none.err, HasSubstr("No sample passes the filters"));
}

TEST_F(Folded, TicksAreCpuTimeAndNotAccesses) {
  use_probe_backend();
  const std::uint64_t walk = function("walk");
  add({.ip = walk, .addr = kLog, .period = 7, .weight = 200, .data_src = kLoadFromRam}, 3);
  add({.ip = function("idle"), .period = 4'000'000}, 2, 1);
  EXPECT_EQ(output("--format folded -s sym --weight samples"), "walk 3\n");
  EXPECT_EQ(output("--format folded -s sym --weight cpu"), "idle 8000000\n");
  const Outcome latency = report("--format folded -s sym");
  EXPECT_EQ(latency.out, "walk 600\n");
  EXPECT_THAT(latency.err, HasSubstr("latency, in ticks"));
}

TEST_F(Folded, NoNameChangesTheShapeOfALine) {
  add_hostile_names();
  const std::string text = output("--format folded -s sym,object,comm");
  EXPECT_THAT(split(text, '\n'), testing::SizeIs(kHostileNames.size()));
  EXPECT_THAT(split(text, '\n'), testing::Each(testing::ResultOf(
                                     [](auto line) { return split(line, ';').size(); }, 4)));
  EXPECT_THAT(split(text, '\n'), testing::Each(testing::ResultOf(is_plain_ascii, true)));
  EXPECT_THAT(split(output("--format folded -s sym"), '\n'),
              testing::IsSupersetOf({"a:b_12;a:b_12 50", "\\x23 comment;\\x23 comment 50"}));
}

TEST_F(Folded, OptionsThatWouldMisleadAreRefused) {
  add_small_program();
  for (const char* options : {"--format folded --limit 3", "--format pprof --percent-limit 1",
                              "--weight samples", "--format folded --weight bytes"}) {
    EXPECT_EQ(report(options).status, 2) << options;
  }
  const Outcome outcome = report("--format folded --weight cpu");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("no CPU time"));
}

TEST(Exports, OtherCommandsSayThatOnlyReportHasThem) {
  for (const char* command : {"script", "c2c", "doctor", "list-events", "stat"}) {
    for (const std::string format : {"html", "pprof", "folded"}) {
      const Outcome outcome = run_here({command, "--format", format});
      EXPECT_EQ(outcome.status, 2);
      EXPECT_THAT(outcome.err,
                  testing::AllOf(HasSubstr("only 'memprof report' has the format '" + format),
                                 HasSubstr("text, json or csv")));
    }
  }
}

TEST_F(Exporting, EveryFormatIsTheSameForAnyNumberOfThreads) {
  add_random_samples(8000);  // several blocks of the file
  const std::string input = builder.write(folder / "same.data");
  for (const std::string format : {"html", "pprof", "folded"}) {
    const auto with_jobs = [&](const char* jobs) {
      return output(fmt::format("--format {} -i {} -j {}", format, input, jobs));
    };
    EXPECT_TRUE(with_jobs("1") == with_jobs("3")) << format;
  }
}

TEST_F(Folded, TicksWithNoAddressSayWhyAndWhereTheObjectIs) {
  use_probe_backend();
  builder.counts.no_address = {{"overwritten", 2}};
  const std::uint64_t chase = function("chase");
  add({.ip = chase, .addr = kIndex, .weight = 200, .data_src = kLoadFromRam});
  add({.ip = chase, .period = 1000}, 2, 1);
  const Outcome ticks = report("--format folded -s sym,object --weight cpu");
  EXPECT_EQ(ticks.out, "chase;[no address] 2000\n");
  const auto says_why = HasSubstr("2 where the access overwrote its own address register");
  EXPECT_THAT(ticks.err, testing::AllOf(says_why, HasSubstr("use --weight=latency")));
  EXPECT_THAT(report("--format folded -s sym,object").err, testing::Not(says_why));
  EXPECT_THAT(output("-s object"),
              testing::AllOf(HasSubstr("no address\n"), says_why, HasSubstr("see probe-accesses")));
  EXPECT_THAT(output("-s sym"), testing::Not(says_why));
}

}  // namespace
}  // namespace memprof::test
