#include <fcntl.h>

#include "end_to_end/record_fixture.h"
#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

class RecordOutput : public Record {
 protected:
  RecordOutput() { folder.write("perf.data", "previous"); }

  void expect_failure(const Outcome& outcome, int status, const std::string& cause) const {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(split(outcome.err, '\n'), testing::ElementsAre(HasSubstr(cause), testing::_));
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(read_file(folder / "perf.data"), "previous");
    EXPECT_THAT(host::folder_entries(folder.path()), testing::ElementsAre("perf.data"));
  }

  // The shell exits normally only if it and `gather` were left alone.
  Words outlives_the_recording = {"sh", "-c", "\"$0\" 0.5 >/dev/null && touch survived", gather};
};

TEST_F(RecordOutput, ThePreviousRecordingBecomesOld) {
  const Outcome outcome = record({"true"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(read_file(folder / "perf.data.old"), "previous");
  EXPECT_EQ(std::filesystem::status(folder / "perf.data").permissions(),
            std::filesystem::perms{0600});
  EXPECT_THAT(recorded().warnings, testing::IsEmpty());
}

TEST_F(RecordOutput, LaterRecordingsDoNotLoseOneThatIsRunning) {
  RunningProgram first = start({"sleep", kUntilKilled});
  wait_until([&] { return host::path_exists(folder / "perf.data.old"); });
  EXPECT_THAT(record({"echo", "second"}).err, HasSubstr("is now perf.data.1\n"));
  EXPECT_EQ(read_file(folder / "perf.data.old"), "previous");
  EXPECT_EQ(record({"echo", "third"}).status, 0);
  ::kill(first.pid(), SIGTERM);
  ASSERT_THAT(first.wait().err, testing::ContainsRegex("wrote [^\n]* to perf.data.1[;\n]"));
  EXPECT_EQ(recorded("perf.data.1").notes.settings->target, "sleep 100");
  EXPECT_THAT(recorded("perf.data.1").warnings, testing::IsEmpty());
  EXPECT_EQ(recorded("perf.data.old").notes.settings->target, "echo second");
  EXPECT_EQ(recorded().notes.settings->target, "echo third");
}

TEST_F(RecordOutput, ARecordingThatItsCommandDeletesIsPutBack) {
  const Outcome outcome =
      record({"-o", "new.data", "sh", "-c", "until rm new.data 2>&-; do sleep 0.02; done"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(recorded("new.data").warnings, testing::IsEmpty());
}

TEST_F(RecordOutput, ARecordingThatCannotBePutBackIsNotSaidToBeWritten) {
  std::filesystem::create_directory(folder / "out");
  const Outcome outcome =
      record({"-o", "out/a", "sh", "-c", "until [ -e out/a ]; do sleep 0.02; done; rm -r out"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("out/a was deleted during the recording"),
                                          testing::Not(HasSubstr("wrote"))));
}

TEST_F(RecordOutput, AReportThatIsKilledLeavesTheFolderAsItWas) {
  ASSERT_EQ(record({"true"}).status, 0);
  std::filesystem::create_symlink("perf.data.old", folder / "link");
  const bool has_nameless_files = static_cast<bool>(
      Descriptor(::open(folder.path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)));
  for (const std::string name : {"link", "perf.data.old", "new.html"}) {
    const std::string script = R"(ulimit -c 0 -f 1; "$1" report --format html -o )" + name;
    EXPECT_EQ(shell(script, {}).status, 128 + SIGXFSZ);
    EXPECT_EQ(read_file(folder / "perf.data.old"), "previous");
  }
  EXPECT_FALSE(host::path_exists(folder / "new.html"));
  if (has_nameless_files) {
    EXPECT_THAT(host::folder_entries(folder.path()), testing::SizeIs(3));
  }
}

TEST_F(RecordOutput, AReportToAnOpenDescriptorIsAddedToItsFile) {
  const Outcome outcome = shell(
      R"("$@" && { echo first; "$1" report -o /dev/stdout; echo last; } >>log; cat log)", {"true"});
  EXPECT_THAT(outcome.out, testing::MatchesRegex("first\n.+\nlast\n"));
}

TEST_F(RecordOutput, TheNextCommandNamesTheFile) {
  EXPECT_THAT(record({"-o", "it's.data", gather, "0.02"}).err,
              HasSubstr("next: memprof report -i 'it'\\''s.data'\n"));
}

TEST_F(RecordOutput, AFailureToStartIsOneMessageAndChangesNothing) {
  const TempDir programs;
  const std::string not_executable = programs.write("plain", "echo ran\n");
  const std::string crlf = programs.write("crlf", "#!/bin/sh\r\necho ran\r\n");
  std::filesystem::permissions(crlf, std::filesystem::perms::owner_all);

  expect_failure(record({"no-such-program"}), 127, "command not found");
  expect_failure(record({"./no-such-program"}), 127, "No such file");
  expect_failure(record({crlf}), 127, "interpreter");
  expect_failure(record({not_executable}), 126, "Permission denied");
  expect_failure(record({programs.path()}), 126, "folder");
  expect_failure(record({"-p", "2147483647", "echo", "ran"}), 1, "no process 2147483647");
  expect_failure(record({"--tid", "2147483647"}), 1, "no thread 2147483647");
  expect_failure(record({"-e", "no-such-event", "echo", "ran"}), 1, "no-such-event");
  expect_failure(record({"-o", "no/such/folder", "echo", "ran"}), 1, "No such file");
  expect_failure(record({"-o", "/dev/full", "echo", "ran"}), 1, "No space left");
  expect_failure(shell("ulimit -f 1; \"$@\"", {"echo", "ran"}), 1, "File too large");
}

TEST_F(RecordOutput, BadUsageIsOneMessageAndChangesNothing) {
  expect_failure(record({}), 2, "nothing to record");
  expect_failure(record({"-p", "./program"}), 2, "process ids");
  expect_failure(record({"-a", "-p", "1"}), 2, "-a and -p");
  expect_failure(record({"-F", "10", "-c", "10", "true"}), 2, "-F and -c");
  expect_failure(record({"--all-user", "--all-kernel", "true"}), 2, "--all-user and");
  expect_failure(record({"--format", "json", "true"}), 2, "--dry-run");
  for (const char* option : {"-t", "-F", "-c", "--ldlat", "-m", "-D", "-C", "--tid", "--backend"}) {
    expect_failure(record({option, "1x", "true"}), 2, "1x");
  }
}

TEST_F(RecordOutput, ADryRunRunsNothing) {
  const Outcome outcome = record({"--dry-run", "--format", "json", "touch", "ran"});
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\"backend\": ?\"timer\""));
  EXPECT_THAT(host::folder_entries(folder.path()), testing::ElementsAre("perf.data"));
}

TEST_F(RecordOutput, ADiskThatFillsHarmsNeitherTheCommandNorThePreviousRecording) {
  const Outcome outcome = shell("ulimit -f 48; \"$@\"", outlives_the_recording);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("File too large"));
  EXPECT_THAT(outcome.err, HasSubstr("memprof report -i perf.data.partial"));
  EXPECT_TRUE(host::path_exists(folder / "survived"));
  EXPECT_EQ(read_file(folder / "perf.data"), "previous");
  EXPECT_THAT(recorded("perf.data.partial").samples, testing::Not(testing::IsEmpty()));
}

TEST_F(RecordOutput, AClosedPipeDoesNotHarmTheCommand) {
  outlives_the_recording.insert(outlives_the_recording.begin(), {"-o", "-"});
  const Outcome outcome = shell("\"$@\" | head -c 24000 >/dev/null", outlives_the_recording);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("Broken pipe"));
  EXPECT_TRUE(host::path_exists(folder / "survived"));
}

TEST_F(RecordOutput, StandardOutputHoldsOnlyTheRecording) {
  for (const char* name : {"-", "/dev/stdout"}) {
    const Outcome outcome = record({"-o", name, "echo", "from the command"});
    EXPECT_THAT(outcome.err, HasSubstr("from the command\n"));
    folder.write("piped", outcome.out);
    EXPECT_NE(recorded("piped").code_of("echo"), nullptr);
  }
}

TEST_F(RecordOutput, AFifoIsWrittenInPlace) {
  const Outcome outcome =
      shell("mkfifo fifo; cat fifo >copy & \"$@\" && wait", {"-o", "fifo", gather, "0.02"});
  EXPECT_THAT(outcome.err,
              HasSubstr("wrote " + counted(recorded("copy").samples.size(), "sample")));
  EXPECT_TRUE(std::filesystem::is_fifo(folder / "fifo"));
}

TEST_F(RecordOutput, MessagesStayOutOfTheFileWhenTheStandardStreamsAreClosed) {
  EXPECT_EQ(shell("\"$@\" <&- >&- 2>&-", {"true"}).status, 0);
  EXPECT_EQ(shell("\"$@\" 2>&-", {"true"}).status, 0);
  for (const char* name : {"perf.data", "perf.data.old"}) {
    EXPECT_THAT(read_file(folder / name), testing::Not(HasSubstr("memprof: ")));
  }
}

TEST_F(RecordOutput, ACopyThatCannotBeKeptIsSaid) {
  const std::string script = R"(cp "$APP" app; XDG_CACHE_HOME=$PWD/app "$@")";
  const std::string setup = "APP='" + gather + "'; ";
  EXPECT_THAT(shell(setup + script, {"./app", "0.02"}).err,
              testing::ContainsRegex("kept no copy of [^\n]*app[^\n]*set XDG_CACHE_HOME"));
  EXPECT_THAT(shell(setup + script, {"-N", "./app", "0.02"}).err,
              testing::Not(HasSubstr("kept no copy")));
}

TEST_F(RecordOutput, QuietLeavesOnlyErrors) {
  const Outcome outcome = record({"-q", "sh", "-c", "echo out; echo err >&2; exit 3"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(outcome.out + outcome.err, "out\nerr\n");
  EXPECT_THAT(recorded().warnings, testing::IsEmpty());
  EXPECT_THAT(record({"--quiet", "no-such-program"}).err, HasSubstr("command not found"));
}

}  // namespace
}  // namespace memprof::test
