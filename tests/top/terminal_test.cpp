#include "support/terminal.h"

#include <filesystem>

#include <fmt/format.h>

#include "end_to_end/record_fixture.h"

// The built `memprof top` in a real terminal.
namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// The rest of the row that ends in `name`, without its spaces or the browser's cursor.
std::string numbers_before(const std::string& name, const std::string& text) {
  const std::size_t end = text.find("  " + name + '\n');
  if (end == std::string::npos) {
    return "";
  }
  const std::size_t start = text.rfind('\n', end) + 1;
  std::string numbers = text.substr(start, end - start);
  std::erase_if(numbers, [](char letter) { return letter == ' ' || letter == '>'; });
  return numbers;
}

class TopInTerminal : public Record {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TIMER();
    SKIP_WITHOUT_TOOL("tmux");
    std::filesystem::create_directory(folder / "tmp");
  }

  Terminal top(const std::string& arguments) const {
    return Terminal(
        fmt::format("TMPDIR=tmp '{}' top -q --backend timer -d 0.1 {}", memprof_path(), arguments),
        folder.path(), 120, 30);
  }
};

TEST_F(TopInTerminal, FollowsAnExecKeepsTheLastWindowAndSavesIt) {
  const RunningProgram target({"sh", "-c", R"(until [ -e go ]; do :; done; exec "$0" 100)", gather},
                              folder.path());
  const Terminal terminal = top(fmt::format("-w 600 -s sym -p {}", target.pid()));
  terminal.await({fmt::format("sh (pid {}), last 600 s", target.pid()), "Function"});
  folder.write("go", "");
  terminal.await({"gather (pid", "  gather\n"});
  ::kill(target.pid(), SIGKILL);
  terminal.await({") exited, last", "  gather\n"});

  // Frozen, so that the last refresh cannot come between the screen and the file.
  terminal.press({"f", "S"});
  terminal.await("Saved the window as perf.data");
  const std::string report = memprof({"report", "-s", "sym"}, folder.path()).out;
  const std::string row = numbers_before("gather", report);
  ASSERT_THAT(row, HasSubstr("%"));
  terminal.await(
      [&](const std::string& screen) { return numbers_before("gather", screen) == row; });
  terminal.press({"q"});
  terminal.expect_restored(0);
}

TEST_F(TopInTerminal, ACommandsOutputWaitsAndQuittingInterruptsAllOfIt) {
  folder.write("script", R"(
    echo to out; echo to err >&2; (echo to tty >/dev/tty) 2>/dev/null
    read line
    trap 'echo interrupted; exit 5' INT
    sh -c 'touch ready; exec sleep 1000'
  )");
  const Terminal terminal = top("-- sh script");
  wait_until([&] { return host::path_exists(folder / "ready"); });
  EXPECT_THAT(terminal.await("sh (pid"), Not(testing::ContainsRegex("to (out|err|tty)")));
  terminal.press({"C-c"});
  terminal.expect_restored(0);
  EXPECT_THAT(terminal.screen(),
              testing::AllOf(HasSubstr("to out\nto err\ninterrupted\n"), Not(HasSubstr("to tty"))));
  EXPECT_TRUE(std::filesystem::is_empty(folder / "tmp"));
}

TEST_F(TopInTerminal, GivesTheCommandsStatusAndLeavesLongOutputInAFile) {
  const Terminal terminal = top("-- sh -c 'seq 100000; exit 3'");
  terminal.await("exited with status 3, last 2 s");
  terminal.press({"q"});
  terminal.expect_restored(3);
  const std::filesystem::directory_iterator kept(folder / "tmp");
  ASSERT_NE(kept, std::filesystem::directory_iterator());
  EXPECT_THAT(terminal.screen(), HasSubstr("output is in tmp/" + kept->path().filename().string()));
  EXPECT_THAT(read_file(kept->path()), testing::EndsWith("\n100000\n"));
}

TEST_F(TopInTerminal, ClosingTheTerminalLeavesNoEmptyFile) {
  // It leaves a process that could still write, until the test's folder goes.
  folder.write("script", R"(
    (trap '' HUP INT; touch ready; while [ -d tmp ]; do sleep 0.1; done) &
    until [ -e ready ]; do sleep 0.01; done
    exec sleep 1000
  )");
  top("-- sh script").await("sleep (pid");
  wait_until([&] { return std::filesystem::is_empty(folder / "tmp"); });
}

TEST_F(TopInTerminal, ASignalRestoresTheTerminalAndReachesTheCommand) {
  const Terminal terminal = top("-- sh -c 'echo $PPID >pid; exec sleep 1000'");
  terminal.await("sleep (pid");
  ::kill(std::stoi(read_file(folder / "pid")), SIGTERM);
  terminal.expect_restored(128 + SIGTERM);
}

}  // namespace
}  // namespace memprof::test
