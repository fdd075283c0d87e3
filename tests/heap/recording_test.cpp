#include <set>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "heap/expectations.h"
#include "memprof/base/text.h"
#include "support/host_checks.h"
#include "support/memprof.h"

// The real record and report, with real samples.
namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

class Recorded : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (GetParam() == std::string_view("probe")) {
      SKIP_WITHOUT_PROBE();
    } else {
      SKIP_WITHOUT_AGENT();
      SKIP_WITHOUT_TIMER();
    }
  }
};

TEST_P(Recorded, ObjectsThatTakeTurnsAtAnAddressNeverSwapNames) {
  const TempDir dir;
  const Outcome recorded = memprof({"record", "--backend", GetParam(), "-N", "-v", "--",
                                    heap_program_path("allocations_O2"), "alternate"},
                                   dir.path());
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  EXPECT_THAT(recorded.err, AllOf(HasSubstr("to keep the cost down"), HasSubstr("inside memprof")));
  const std::string report =
      memprof({"report", "--sort", "sym,object", "--format", "csv"}, dir.path()).out;
  const auto rows = split(report, '\n');
  EXPECT_THAT(rows, Contains(AllOf(HasSubstr("use_large"), HasSubstr("777 B"))));
  EXPECT_THAT(rows, Not(Contains(AllOf(HasSubstr("use_large"), HasSubstr("201 B")))));
  EXPECT_THAT(rows, Not(Contains(AllOf(HasSubstr("use_small"), HasSubstr("202 B")))));
  EXPECT_THAT(memprof({"report", "--sort", "dso", "--format", "csv"}, dir.path()).out,
              AllOf(HasSubstr("allocations_O2"), Not(HasSubstr("libmemprof-agent"))));
}

TEST_P(Recorded, AProgramThatIsBriefAgainAndAgainSkipsSmallBlocksUntilItLasts) {
  const TempDir dir;
  const auto report_after = [&](const char* brief_runs) {
    const Outcome recorded = memprof({"record", "--backend", GetParam(), "-N", "--", "sh", "-c",
                                      R"(for run in $(seq "$1"); do "$0"; done; "$0" 0.1)",
                                      heap_program_path("brief"), brief_runs},
                                     dir.path());
    EXPECT_EQ(recorded.status, 0) << recorded.err;
    const std::string report =
        memprof({"report", "--sort", "object", "--format", "json"}, dir.path()).out;
    EXPECT_THAT(report, HasSubstr("allocated at brief.c:9"));
    return report;
  };
  EXPECT_THAT(report_after("20"), HasSubstr(R"("skipped_allocations":0,)"));
  EXPECT_THAT(report_after("300"), testing::ContainsRegex(R"("skipped_allocations":[1-9])"));
}

TEST_P(Recorded, NoAllocationIsSkippedOnRequest) {
  const TempDir dir;
  const Outcome recorded =
      memprof({"record", "--backend", GetParam(), "-N", "-v", "--all-allocations", "--",
               heap_program_path("allocations_O2"), "churn"},
              dir.path());
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  EXPECT_THAT(memprof({"report", "--format", "json"}, dir.path()).out,
              AllOf(testing::ContainsRegex(R"("allocations":10625[0-9][0-9],)"),
                    HasSubstr(R"("skipped_allocations":0,)")));
}

// Under the probe nearly all the nodes are deferred, so it is the agent that counts them.
TEST_P(Recorded, ObjectsAreCountedWhetherSampledOrNot) {
  const TempDir dir;
  const Outcome recorded = memprof(
      {"record", "--backend", GetParam(), "-N", "--", heap_program_path("counted")}, dir.path());
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  const auto report = nlohmann::json::parse(
      memprof({"report", "--sort", "site", "--format", "json"}, dir.path()).out);
  std::vector<std::vector<std::uint64_t>> counts;
  for (const auto& row : report["wait"]["rows"]) {
    if (const auto& objects = row["objects"];
        objects["exact"] == true && objects["size"].is_number()) {
      counts.push_back({objects["size"], objects["live"], objects["allocations"]});
    }
  }
  EXPECT_THAT(counts, Contains(testing::ElementsAre(48, 300'000, 300'000))) << report["wait"];
  EXPECT_THAT(counts, Contains(testing::ElementsAre(1 << 20, 1, 40))) << report["wait"];
}

// A burst knows no time of day, so it would end at the first branch on one.
TEST(RecordedWithProbe, BurstsRunOnThroughTheHooks) {
  SKIP_WITHOUT_PROBE();
  const TempDir dir;
  const Outcome recorded = memprof({"record", "--backend", "probe", "-N", "-F", "max", "--",
                                    heap_program_path("allocations_O2"), "grow"},
                                   dir.path());
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  const auto endings = nlohmann::json::parse(
      memprof({"report", "--format", "json"}, dir.path()).out)["burst_endings"];
  EXPECT_LT(endings.value("unknown_value", 0), endings.value("complete", 0)) << endings;
}

TEST(RecordedWithProbe, BlocksThatGrowOnceAndStayAreNotSkipped) {
  SKIP_WITHOUT_PROBE();
  const TempDir dir;
  const Outcome recorded = memprof(
      {"record", "--backend", "probe", "-N", "--", heap_program_path("regrown")}, dir.path());
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  EXPECT_THAT(
      memprof({"report", "--sort", "object", "--format", "json"}, dir.path()).out,
      AllOf(HasSubstr("allocated at regrown.c:14"), HasSubstr(R"("skipped_allocations":0,)")));
}

class Deferred : public testing::TestWithParam<const char*> {};

// Every burst runs through releases, and on into the next lives of the same addresses.
TEST_P(Deferred, BlocksHaveTheirOwnNamesInEveryThreadAndAfterAFork) {
  const std::string preload = std::string("LD_PRELOAD=") + GetParam();
  SKIP_WITHOUT_PROBE();
  SKIP_IF(!run_program({"env", preload, "true"}).err.empty(), kNoTool)
      << GetParam() << " is not installed";
  const TempDir dir;
  const Outcome recorded = memprof({"record", "--backend", "probe", "-N", "-F", "max", "--", "env",
                                    preload, heap_program_path("replaces")},
                                   dir.path());
  ASSERT_EQ(recorded.status, 0) << recorded.err;
  const std::string report =
      memprof({"report", "--sort", "pid,sym,object", "--format", "csv", "--limit", "0"}, dir.path())
          .out;
  std::set<std::pair<std::string, std::string>> named;  // pids and sizes
  for (const std::string_view row : split(report, '\n')) {
    const std::size_t user = row.find(",use_");
    if (user != std::string_view::npos && row.find("allocated") != std::string_view::npos) {
      const std::string_view rest = row.substr(user + sizeof "use_");
      const std::string size(rest.substr(0, rest.find(',')));
      EXPECT_THAT(std::string(rest), HasSubstr(size + " B allocated")) << row;
      named.emplace(split(row, ',')[1], size);
    }
  }
  EXPECT_EQ(named.size(), 8) << testing::PrintToString(named);
}

INSTANTIATE_TEST_SUITE_P(Allocators, Deferred, testing::Values("", "libjemalloc.so.2"));
INSTANTIATE_TEST_SUITE_P(Backends, Recorded, testing::Values("probe", "timer"));

}  // namespace
}  // namespace memprof::test
