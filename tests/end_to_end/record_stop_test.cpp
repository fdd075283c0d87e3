#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "end_to_end/probe_fixture.h"
#include "memprof/base/descriptor.h"
#include "memprof/host/processes.h"

// What a stop signal does, and what is left running when a recording ends.
namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kSaysUpAndSleeps = "ulimit -c 0; echo up; exec sleep 100";

class Stop : public Record {
 protected:
  // A script that goes on after `line` unless Ctrl-C ends it, as it would leave a loop.
  RunningProgram start_script(Words line, const std::string& redirection = "") const {
    line.insert(line.begin(),
                {"bash", "-c", "\"$@\" " + redirection + "; echo went on after $?", "bash"});
    return RunningProgram(line, folder.path());
  }
  Outcome interrupt_script(const Words& line) const {
    RunningProgram script = start_script(line);
    wait_until([&] { return !script.out_so_far().empty(); });
    ::kill(-script.pid(), SIGINT);
    return script.wait();
  }
};

TEST_F(Stop, CtrlCEndsAScriptAroundRecordAndTheFileIsWhole) {
  const Outcome outcome = interrupt_script(record_line({"sh", "-c", kSaysUpAndSleeps}));
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  EXPECT_EQ(outcome.out, "up\n");
  EXPECT_THAT(recorded().warnings, IsEmpty());
}

TEST_F(Stop, CtrlCEndsAScriptAroundStatAndTheCountsArePrinted) {
  const Outcome outcome = interrupt_script({memprof_path(), "stat", "sh", "-c", kSaysUpAndSleeps});
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("page-faults"), Not(HasSubstr("went on"))));
}

TEST_F(Stop, AScriptGoesOnIfTheCommandHandlesCtrlC) {
  const char* const handles = "trap 'exit 130' INT; echo up; while :; do sleep 0.02; done";
  for (const Words& line :
       {record_line({"sh", "-c", handles}), Words{memprof_path(), "stat", "sh", "-c", handles}}) {
    EXPECT_THAT(interrupt_script(line).out, HasSubstr("went on after 130\n")) << line[1];
  }
}

TEST_F(Stop, CtrlCAfterTheCommandHasEndedStillEndsTheScript) {
  // The command fills the pipe of memprof's messages, which holds memprof at its summary.
  ASSERT_EQ(::mkfifo((folder / "messages").c_str(), 0600), 0);
  const Descriptor messages(::open((folder / "messages").c_str(), O_RDWR | O_CLOEXEC));
  RunningProgram script =
      start_script(record_line({"sh", "-c",
                                "until [ -e perf.data ]; do sleep 0.02; done; "
                                "dd if=/dev/zero of=messages bs=1 oflag=nonblock 2>&-; true"}),
                   "2>messages");
  wait_for_samples([](const RecordedFile& file) { return file.warnings.empty(); });
  ::kill(-script.pid(), SIGINT);
  std::vector<char> room(1 << 20);
  ASSERT_GT(::read(messages.get(), room.data(), room.size()), 0);
  const Outcome outcome = script.wait();
  EXPECT_EQ(outcome.status, 128 + SIGINT);
  EXPECT_EQ(outcome.out, "");
}

TEST_F(Stop, CtrlCBeforeMemprofHasSeenTheCommandEndIsNotTakenAsHandled) {
  ASSERT_EQ(::mkfifo((folder / "input").c_str(), 0600), 0);
  for (const Words& line : {record_line({"cat", "/proc/self/stat", "input"}),
                            Words{memprof_path(), "stat", "cat", "/proc/self/stat", "input"}}) {
    RunningProgram program(line, folder.path());
    wait_until([&] { return !program.out_so_far().empty(); });
    const pid_t command = std::stoi(program.out_so_far());
    ::kill(program.pid(), SIGSTOP);
    ::waitpid(program.pid(), nullptr, WUNTRACED);
    Descriptor(::open((folder / "input").c_str(), O_WRONLY | O_CLOEXEC)).reset();
    wait_until([&] { return host::read_task_status({}, command).value().exited; });
    ::kill(-program.pid(), SIGINT);
    ::kill(program.pid(), SIGCONT);
    EXPECT_EQ(program.wait().status, 128 + SIGINT) << line[1];
  }
}

TEST_F(Stop, SigquitCompletesTheFileAndTheCounts) {
  const auto quit = [&](const Words& line) {
    RunningProgram program(line, folder.path());
    wait_until([&] { return !program.out_so_far().empty(); });
    ::kill(program.pid(), SIGQUIT);
    const Outcome outcome = program.wait();
    EXPECT_EQ(outcome.status, 128 + SIGQUIT);
    return outcome;
  };
  EXPECT_THAT(quit(record_line({"sh", "-c", kSaysUpAndSleeps})).err, HasSubstr("wrote "));
  EXPECT_THAT(recorded().warnings, IsEmpty());
  EXPECT_THAT(quit({memprof_path(), "stat", "sh", "-c", kSaysUpAndSleeps}).out,
              HasSubstr("page-faults"));
}

TEST_F(Stop, DoesNotWaitForALargeBinaryToBeCopied) {
  std::filesystem::copy(gather, folder / "large");
  std::filesystem::resize_file(folder / "large", 64 << 20);
  Words line = record_line({"--no-inject", "./large", kUntilKilled});
  line.insert(line.begin(), {"env", "XDG_CACHE_HOME=" + folder / "cache"});
  RunningProgram recorder(line, folder.path());
  wait_for_samples();
  ::kill(recorder.pid(), SIGTERM);
  EXPECT_THAT(recorder.wait().err, testing::ContainsRegex("no copy of [^\n]*large[^\n]*to stop"));
  EXPECT_THAT(host::folder_entries(folder / "cache/memprof"), IsEmpty());
  EXPECT_THAT(recorded().warnings, IsEmpty());
}

// `line` is a record command that lacks only its program.
void expect_survivors_are_named(Words line, const TempDir& folder) {
  line.insert(line.end(), {"sh", "-c", "sleep 0 & wait; (exit); true"});
  EXPECT_THAT(run_program(line, folder.path()).err, Not(HasSubstr("outlived")));

  for (const char* start : {"sleep 100 & echo $!", "(env -i setsid sleep 100 & echo $!)"}) {
    line.back() = start;
    const Outcome outcome = run_program(line, folder.path());
    const pid_t survivor = std::stoi(outcome.out);
    EXPECT_FALSE(host::read_task_status({}, survivor).value().exited);
    ::kill(survivor, SIGKILL);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("(pid " + std::to_string(survivor) + ") outlived"));
  }
}

TEST_F(Record, AChildThatOutlivesTheCommandIsNamed) {
  expect_survivors_are_named(record_line({"--no-inject"}), folder);
}

TEST_F(RecordProbe, AChildThatOutlivesTheCommandIsNamed) {
  expect_survivors_are_named(probe_line({}), folder);
}

}  // namespace
}  // namespace memprof::test
