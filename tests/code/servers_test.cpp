#include "code/code_fixture.h"

namespace memprof::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Servers : public RecordedCode {
 protected:
  void build() const { run_shell("cc -O2 -g " + source("sharing_memory.c") + " -lrt -o server"); }
};

TEST_F(Servers, ChildrenThatAreAlreadyThereAreSampledOnRequest) {
  build();
  const auto server = start_walking({"./server", "anonymous", "1"});
  EXPECT_THAT(attach(*server, {"--children"}).err, Not(HasSubstr("not sampled")));
  EXPECT_EQ(hottest("comm,sym"), "worker|main");
  expect_data("shared anonymous mapping of 16 MiB to 32 MiB");
}

TEST_F(Servers, OtherwiseTheBusyOnesAreNamed) {
  build();
  const auto server = start_walking({"./server", "anonymous", "2"});
  // A busy machine may give the workers little of its time.
  const Outcome outcome = record({"-p", std::to_string(server->pid()), "--", "sleep", "1"});
  EXPECT_THAT(outcome.err,
              ContainsRegex("not sampled: worker \\(pid [0-9]+\\), worker \\(pid [0-9]+\\), which "
                            ".* add --children"));
  EXPECT_THAT(outcome.err, Not(ContainsRegex("sleeper|longer run")));
}

TEST_F(Servers, MemprofIsNoChildOfTheShellThatItSamples) {
  EXPECT_THAT(shell("\"$@\" -p $$ -- timeout 0.3 sh -c 'while :; do :; done'; true", {}).err,
              Not(HasSubstr("not sampled")));
  shell("\"$@\" -p $$ -- true; true", {"--children"});
  EXPECT_EQ(std::ranges::count(recorded().names, "memprof", &abi::CommRecord::name), 0);
  EXPECT_EQ(record({"--children", "true"}).status, 2);
}

TEST_F(Servers, SharedMemoryIsCalledShared) {
  build();
  for (const auto& [kind, name] :
       {std::pair("anonymous", "^shared memory: .* allocated at sharing_memory.c"),
        std::pair("sysv", "^System V shared memory$"),
        std::pair("memfd", "^shared memory memfd:cells$"),
        std::pair("posix", "^shared memory /dev/shm/cells-[0-9]+$")}) {
    for (const std::string& backend : backends()) {
      SCOPED_TRACE(backend + " " + kind);
      record_with(backend, {"./server", kind});
      expect_data(ContainsRegex(name));
      if (kTicksFollowAccesses) {
        EXPECT_THAT(memprof({"report", "-s", "dso_daddr"}, folder.path()).out,
                    testing::AllOf(HasSubstr("[shared "), Not(HasSubstr("deleted"))));
      }
    }
  }
}

TEST_F(Servers, AGoProgramIsToldHowToGetTheProbe) {
  SKIP_WITHOUT_PROBE();
  SKIP_IF(has_sampling_pmu(), kSamplingPmu);
  SKIP_WITHOUT_TOOL("go");
  folder.write("main.go", "package main\nfunc main() {}\n");
  run_shell(
      "export GOCACHE=$PWD/go; go build -o plain main.go && "
      "go build -ldflags=-linkmode=external -o external main.go");
  EXPECT_THAT(record_with("auto", {"./plain"}).err,
              HasSubstr("build it with -ldflags=-linkmode=external and pass --backend probe"));
  EXPECT_THAT(record_with("auto", {"./external"}).err,
              HasSubstr("Go program, pass --backend probe"));
  EXPECT_THAT(record_with("probe", {"./external"}).err,
              Not(ContainsRegex("Go program|not sampled")));
  EXPECT_THAT(record_with("timer", {"./external"}).err, Not(HasSubstr("Go program")));
  EXPECT_THAT(memprof({"record", program_path("static_exit")}, folder.path()).err,
              Not(HasSubstr("Go program")));
}

}  // namespace
}  // namespace memprof::test
