#include <filesystem>

#include <nlohmann/json.hpp>

#include "memprof/base/text.h"
#include "record_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Compare : public Record {
 protected:
  Compare() { std::filesystem::create_directory(folder / "tmp"); }

  void TearDown() override {
    EXPECT_TRUE(std::filesystem::is_empty(folder / "tmp"));
    EXPECT_FALSE(std::filesystem::exists(folder / "perf.data"));
  }

  Words compare_line(const Words& arguments) const {
    Words line{"env",          "TMPDIR=" + std::string(folder / "tmp"),
               memprof_path(), "compare",
               "-N",           "--backend=timer"};
    line.insert(line.end(), arguments.begin(), arguments.end());
    return line;
  }
  Outcome compare(const Words& arguments) const {
    return run_program(compare_line(arguments), folder.path());
  }
  // In `script`, "$@" is the command with `arguments`.
  Outcome compare_in(const std::string& script, const Words& arguments) const {
    Words line = compare_line(arguments);
    line.insert(line.begin(), {"bash", "-c", script, "bash"});
    return run_program(line, folder.path());
  }
  std::string log() const { return host::read_text(folder / "log").value_or(""); }
};

TEST_F(Compare, TakesTurnsAndKeepsTheCommandsOutputOutOfItsOwn) {
  const Outcome outcome = compare(
      {"--runs=4", "--format=json", "printf o | tee -a log", "printf n >>log; echo grumble >&2"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(log(), "onnoonno");
  EXPECT_EQ(nlohmann::json::parse(outcome.out).at("runs"), 4);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("run 1 of 4"), Not(HasSubstr("grumble")),
                                 Not(HasSubstr("\r")), Not(HasSubstr("memprof-compare-"))));
  EXPECT_THAT(compare({"--runs=1", "--show-output", "echo 'a  b'", "true"}).err,
              HasSubstr("a  b\n"));
}

// The programs run for a set CPU time, so the machine's load does not matter.
TEST_F(Compare, FailsAProgramThatTakesLonger) {
  const std::string spin = "python3 -c 'import time\nwhile time.process_time() < ";
  SKIP_WITHOUT_TOOL("python3");
  const Outcome outcome =
      compare({"--fail-above=5", "--runs=8", spin + "0.05: pass'", spin + "0.3: pass'"});
  EXPECT_EQ(outcome.status, 3) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("the total grew"));
  EXPECT_THAT(outcome.out, HasSubstr("which is worse"));
}

TEST_F(Compare, GivesEveryRunTheSameInputAndLimits) {
  const std::string command = "cat >>log; ulimit -n >>log";
  EXPECT_EQ(compare_in(R"(echo in >input; ulimit -Sn 200; "$@" <input)", {"-r1", command, command})
                .status,
            0);
  EXPECT_EQ(log(), "in\n200\nin\n200");
}

TEST_F(Compare, LeavesACommandFreeToUseEveryCpu) {
  const std::string command = "grep Cpus_allowed_list /proc/self/status >>log";
  EXPECT_EQ(compare_in(command + R"(; "$@")", {"-r2", command, command}).status, 0);
  const std::string text = log();
  const std::vector<std::string_view> lines = split(text, '\n');
  ASSERT_EQ(lines.size(), 5);
  EXPECT_THAT(lines, testing::Each(lines[0]));
}

TEST_F(Compare, GivesNoVerdictIfACommandFails) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"echo broken >&2; exit 3", "broken\nmemprof: error: NEW ('echo broken >&2; exit 3') failed"},
      {"no-such-program", "status 127"},
      {"./missing | cat", "status 127"},
      {"echo | false", "status 1"},
      {"./missing input", "NEW: cannot run './missing'"},
      {"kill -SEGV $$", "SIGSEGV"}};
  for (const auto& [command, words] : cases) {
    const Outcome outcome = compare({"--fail-above=5", "true", command});
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_EQ(outcome.out, "");
  }
  EXPECT_EQ(compare({"./old", "input", "./new", "input"}).status, 2);
  EXPECT_EQ(compare({"--runs=0", "true", "true"}).status, 2);
}

TEST_F(Compare, AWriterThatItsReaderCutsOffHasNotFailed) {
  const Outcome outcome = compare(
      {"--runs=1", "yes | head -1 && printf o >>log", "false | cat || true; yes | head -1"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(log(), "o");
}

TEST_F(Compare, EndsItsCommandAndGivesNoVerdictWhenStopped) {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::filesystem::remove(folder / "log");
    RunningProgram running(compare_line({"true", "echo started >log; exec sleep 100"}),
                           folder.path());
    wait_until([&] { return !log().empty(); });
    ::kill(running.pid(), signal);
    const Outcome outcome = running.wait();
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_THAT(outcome.err, HasSubstr("stopped before"));
    EXPECT_EQ(outcome.out, "");
  }
}

}  // namespace
}  // namespace memprof::test
