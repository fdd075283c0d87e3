#include <csignal>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>

#include "memprof/base/text.h"
#include "memprof/pmu/catalog.h"
#include "simulated_machine.h"
#include "support/host_checks.h"
#include "support/memprof.h"

// `stat` on the kernel that the tests run on.
namespace memprof::counting {
namespace {

using testing::HasSubstr;

class StatHere : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_PERF_EVENTS(); }

  test::TempDir dir;
};

TEST_F(StatHere, AgreesWithPerfOnSoftwareEvents) {
  SKIP_WITHOUT_TOOL("perf");
  // perf runs memprof, which runs a shell, which runs the program: both see the very same run.
  const std::string program = "awk 'BEGIN { for (i = 0; i < 400000; i++) a[i] = i }'; true";
  const std::string events = "page-faults:u,minor-faults:u";
  const auto both_counts = [&](const std::string& script) {
    const auto outcome = test::run_program({"perf", "stat", "-x;", "-o", dir / "perf", "-e", events,
                                            test::memprof_path(), "stat", "--format=json", "-e",
                                            events, "sh", "-c", script});
    const std::string perfs_text = test::read_file(dir / "perf");
    const auto ours = json_list(outcome.out, "counters");
    return std::pair(std::stod(std::string(split(split(perfs_text, '\n').back(), ';')[0])),
                     std::stod(ours.at(1).at("value")));
  };
  // What perf counts beyond us is memprof's own start, which is the same for any program.
  const auto [perfs_idle, ours_idle] = both_counts("true");
  const auto [perfs_busy, ours_busy] = both_counts(program);
  ASSERT_GT(ours_busy - ours_idle, 1000);
  EXPECT_NEAR(ours_busy - ours_idle, perfs_busy - perfs_idle, 0.02 * ours_busy + 50);
}

TEST_F(StatHere, RunsTheDefaultSetWithOrWithoutAPmu) {
  const auto outcome =
      test::memprof({"stat", "--format=json", "-o", dir / "counts", "echo", "own"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "own\n");
  const auto counters = json_list(test::read_file(dir / "counts"), "counters");
  EXPECT_GT(std::stod(object_with(counters, "event", "page-faults").at("value")), 0);
  EXPECT_GT(std::stod(object_with(counters, "event", "task-clock").at("value")), 0);
  for (const Fields& counter : counters) {
    EXPECT_EQ(counter.at("status") == "counted", counter.at("value") != "null");
  }
  if (pmu::Catalog({}).core_pmus().empty()) {
    EXPECT_EQ(object_with(counters, "event", "cache-misses").at("status"), "not supported");
    EXPECT_EQ(test::memprof({"stat", "-e", "cache-misses", "true"}).status, 1);
  }
}

TEST_F(StatHere, PassesOnTheCommandsStatus) {
  const auto failed = test::memprof({"stat", "sh", "-c", "exit 7"});
  EXPECT_EQ(failed.status, 7);
  EXPECT_THAT(failed.out, HasSubstr("page-faults"));
  EXPECT_EQ(test::memprof({"stat", "sh", "-c", "kill -9 $$"}).status, 137);
  EXPECT_EQ(test::memprof({"stat", dir / "missing"}).status, 127);
  EXPECT_EQ(test::memprof({"stat", dir.write("plain", "")}).status, 126);
}

TEST_F(StatHere, PrintsItsCountsWhenItIsStopped) {
  test::RunningProgram stat({test::memprof_path(), "stat", "sh", "-c", "echo up; exec sleep 100"});
  while (stat.out_so_far().empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  ::kill(stat.pid(), SIGTERM);
  const test::Outcome outcome = stat.wait();
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(outcome.out, HasSubstr("page-faults"));
}

TEST_F(StatHere, EndsWithTheProcessThatItAttachedTo) {
  // The program ends once memprof has said, on the stream that it reads, that it is counting.
  const std::string script =
      R"(mkfifo said; head -n 1 said > /dev/null & "$0" stat -e task-clock -p $! 2> said)";
  const auto outcome = test::run_program({"sh", "-c", script, test::memprof_path()}, dir.path());
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("Counts for process"));
}

TEST(StatUsage, IsCheckedBeforeTheCommandRuns) {
  const test::TempDir dir;
  const std::tuple<std::vector<std::string>, int, const char*> cases[] = {
      {{"-e", "cycles:z"}, 2, "unknown modifier"},
      {{"-a", "-p", "1"}, 2, "-p cannot be used with -a"},
      {{"-e", "page-fault"}, 1, "did you mean 'page-faults'"},
      {{"-C", "60000"}, 1, "not online"},
      {{"-o", dir / "missing/counts"}, 1, "cannot write"},
      {{"-o", dir.path()}, 1, "cannot write"}};
  for (auto [arguments, status, message] : cases) {
    arguments.insert(arguments.begin(), "stat");
    arguments.insert(arguments.end(), {"touch", dir / "ran"});
    const test::Outcome outcome = test::memprof(arguments);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_FALSE(std::filesystem::exists(dir / "ran"));
  EXPECT_EQ(test::memprof({"stat"}).status, 2);
}

}  // namespace
}  // namespace memprof::counting
