#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "end_to_end/record_fixture.h"
#include "memprof/base/error.h"
#include "memprof/symbols/locate.h"

// The built `memprof top` off a terminal, on the running kernel.
namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

std::vector<json> documents_in(const std::string& out) {
  std::vector<json> documents;
  for (std::istringstream stream(out); (stream >> std::ws).peek() != EOF;) {
    stream >> documents.emplace_back();
  }
  return documents;
}

class TopTables : public Record {
 protected:
  static Words top_line(const Words& arguments, const std::string& backend = "timer") {
    Words line = {memprof_path(), "top", "--backend", backend, "-d", "0.1"};
    line.insert(line.end(), arguments.begin(), arguments.end());
    return line;
  }
  Outcome top(const Words& arguments) const {
    return run_program(top_line(arguments), folder.path());
  }

  static std::string last_table(const std::string& out) {
    const std::size_t end = std::min(out.rfind("\nMeasured"), out.size());
    const std::size_t heading = out.rfind(" s to ", end);
    return heading == std::string::npos || end == out.size() ? ""
                                                             : out.substr(heading, end - heading);
  }

  // Ends top by a signal once `is_ready` for its output, and compares its last document.
  void expect_saved_as_shown(const std::string& backend, const std::string& program,
                             const std::string& wanted) const {
    const Words view = {"--format", "json", "--sort", "sym,object"};
    Words arguments = view;
    arguments.insert(arguments.end(), {"-w", "600", "-o", "saved", "--", program, kUntilKilled});
    RunningProgram running(top_line(arguments, backend), folder.path());
    wait_until([&] { return running.out_so_far().find(wanted) != std::string::npos; });
    ::kill(running.pid(), SIGTERM);
    const Outcome outcome = running.wait();
    EXPECT_EQ(outcome.status, 128 + SIGTERM) << outcome.err;

    json shown = documents_in(outcome.out).back();
    EXPECT_EQ(shown.erase("window"), 1);
    EXPECT_THAT(shown.dump(), HasSubstr(wanted));
    Words report = {"report", "-i", "saved"};
    report.insert(report.end(), view.begin(), view.end());
    EXPECT_EQ(json::parse(memprof(report, folder.path()).out), shown);
  }
};

TEST_F(TopTables, TheSavedWindowIsWhatWasShownWithTheTimer) {
  expect_saved_as_shown("timer", gather, R"("gather")");
}

TEST_F(TopTables, TheSavedWindowIsWhatWasShownWithTheProbeAndTheHeap) {
  SKIP_WITHOUT_PROBE();
  expect_saved_as_shown("probe", program_path("load_and_store"), "allocated at");
}

TEST_F(TopTables, SavingReplacesNoFileAndKeepsTheBinary) {
  folder.write("saved", "precious");
  Words line = top_line({"-o", "saved", "--", gather, "0.01"});
  line.insert(line.begin(), {"env", "XDG_CACHE_HOME=" + (folder / "cache")});
  const Outcome outcome = run_program(line, folder.path());
  EXPECT_THAT(outcome.err, HasSubstr("next: memprof report -i saved.1"));
  EXPECT_EQ(read_file(folder / "saved"), "precious");
  const RecordedFile file = recorded("saved.1");
  ASSERT_NE(file.code_of("/gather"), nullptr);
  EXPECT_TRUE(host::path_exists(
      symbols::kept_binary_path(folder / "cache/memprof", file.code_of("/gather")->build_id)));
}

TEST_F(TopTables, StopsAfterItsIterationsAndEndsTheCommand) {
  const Outcome outcome = top({"-n", "2", "--format", "json", "--", "sleep", "1000"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<json> documents = documents_in(outcome.out);
  ASSERT_EQ(documents.size(), 2);
  EXPECT_EQ(documents[1].at("window").at("number"), 2);
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("stopping sleep .pid [0-9]+., which was still running\n"));
}

TEST_F(TopTables, AFileThatCannotBeSavedIsRefusedBeforeTheCommandRuns) {
  const Outcome outcome = top({"-n", "1", "-o", "missing/saved", "--", "touch", "ran"});
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write missing/saved"));
  EXPECT_EQ(outcome.out, "");
  EXPECT_FALSE(host::path_exists(folder / "ran"));
}

TEST_F(TopTables, TheRemedyForAnIdleOrShortWindowIsNotALongerRun) {
  const RunningProgram idle({"sleep", "1000"}, folder.path());
  ::kill(idle.pid(), SIGSTOP);
  ::waitpid(idle.pid(), nullptr, WUNTRACED);
  EXPECT_THAT(top({"-n", "1", "-p", std::to_string(idle.pid())}).out,
              HasSubstr("the target was idle, or --window is too short"));
  EXPECT_THAT(top({"-s", "sym", "--", gather, "0.001"}).out, Not(HasSubstr("longer run")));
}

TEST_F(TopTables, GivesTheCommandsStatusAndKeepsItsOutputApart) {
  const Outcome outcome = top({"--", "sh", "-c", "echo hel''lo; exit 3"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out,
              testing::AllOf(HasSubstr("exited with status 3"), Not(HasSubstr("hello"))));
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("hello\n"), Not(HasSubstr("still running"))));
}

TEST_F(TopTables, FollowsAnAttachedProcessThroughItsExecToItsExit) {
  const RunningProgram target({"sh", "-c", R"(until [ -e go ]; do :; done; exec "$0" 100)", gather},
                              folder.path());
  RunningProgram running(
      top_line({"-w", "0.3", "-s", "comm,sym", "-p", std::to_string(target.pid())}), folder.path());
  const auto shows = [&](const char* text) {
    return last_table(running.out_so_far()).find(text) != std::string::npos;
  };
  wait_until([&] { return shows(" sh "); });
  folder.write("go", "");
  wait_until([&] { return shows(" gather  gather\n") && !shows(" sh "); });

  ::kill(target.pid(), SIGKILL);
  const Outcome outcome = running.wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("gather (pid " + std::to_string(target.pid())));
  EXPECT_THAT(last_table(outcome.out), HasSubstr(": exited\n"));
}

TEST_F(TopTables, EndsTheCommandWhenNobodyReads) {
  Words line = top_line({"--", "sleep", "1000"});
  line.insert(line.begin(), {"sh", "-c", R"("$@" | head -n 1)", "sh"});
  const Outcome outcome = run_program(line, folder.path());
  EXPECT_THAT(outcome.err, HasSubstr("standard output"));
  EXPECT_THAT(outcome.out, HasSubstr(" s to "));
}

TEST_F(TopTables, RefusesWhatMakesNoSense) {
  for (const Words& arguments : {Words{"-w", "0"}, Words{"-d", "nan"}, Words{"-n", "0"},
                                 Words{"-o", "-"}, Words{"-a", "-p", "1"}}) {
    EXPECT_EQ(top(arguments).status, kExitUsage) << arguments.front();
  }
}

}  // namespace
}  // namespace memprof::test
