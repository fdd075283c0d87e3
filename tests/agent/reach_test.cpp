#include <unistd.h>

#include <numeric>

#include "agent/agent_fixture.h"
#include "support/skip.h"

// What the agent samples and reports without the kernel's help, and what it keeps away from.
namespace memprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

class AgentReach : public Agent {
 protected:
  // Each of these threads works until at least four of the kernel's ticks have found it running.
  void expect_ticks_in(const std::string& habit, const Words& names) const {
    require_success(probe_habit(habit), {habit});
    if (has_stopped()) {
      return;
    }
    EXPECT_THAT(unsampled(recorded()), IsEmpty());
    std::map<std::string, int> counts = ticks_by_name(recorded());
    for (const std::string& name : names) {
      EXPECT_GE(counts[name], 3) << name;
    }
  }

  // Of the loads that bursts made, those in the memory that the program announced.
  std::ptrdiff_t loads_of_announced(const std::string& out) const {
    std::string name;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::istringstream(out) >> name >> std::hex >> start >> std::dec >> size;
    return std::ranges::count_if(accesses(recorded()), [&](const abi::Sample& sample) {
      return sample.addr - start < size;
    });
  }

  void expect_never_read(const std::string& habit) const {
    const Outcome outcome = probe_habit(habit);
    require_success(outcome, {habit});
    if (has_stopped()) {
      return;
    }
    EXPECT_EQ(loads_of_announced(outcome.out), 0);
    EXPECT_GT(recorded().notes.probe.bursts.by_ending["unreadable"], 0);
  }

  std::vector<std::string> report_lines(const Words& arguments) const {
    std::vector<std::string> lines;
    std::istringstream text(report(arguments));
    for (std::string line; std::getline(text, line);) {
      lines.push_back(line);
    }
    return lines;
  }
};

TEST_F(AgentReach, EachKindOfThreadIsSampledUnderItsName) {
  expect_ticks_in("has_each_kind_of_thread", {"of libc", "of C11", "blocks all"});
}

TEST_F(AgentReach, EachKindOfForkIsFollowed) {
  expect_ticks_in("forks_in_every_way", {"fork", "raw", "clone", "daemon"});
}

TEST_F(AgentReach, EachKindOfExecIsFollowedWhateverItsEnvironment) {
  expect_ticks_in("execs_in_every_way",
                  {"execl", "execle", "execlp", "execvpe", "fexecve", "syscall"});
}

TEST_F(AgentReach, SpawnSystemAndPopenAreFollowed) {
  expect_ticks_in("spawns_in_every_way", {"spawn", "system", "popen"});
}

TEST_F(AgentReach, AWorkerThatDropsItsUidIsStillSampled) {
  expect_ticks_in("drops_its_uid", {"nobody"});
}

TEST_F(AgentReach, AFilterStopsTheTicksOnlyIfItHasTo) {
  const Outcome plain = run_program({habits, "has_seccomp_filters"});
  SKIP_IF(plain.out.find("not available") != std::string::npos, kConfined) << plain.out;
  ASSERT_EQ(probe_habit("has_seccomp_filters").out, plain.out);
  EXPECT_THAT(unsampled(recorded()), Contains("habits seccomp"));
  // Elsewhere the clock may need a system call, which this filter forbids.
  if (read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n") {
    EXPECT_THAT(ticks_by_name(recorded()), Contains(Key("filtered")));
  }
}

TEST_F(AgentReach, TicksAddUpToTheCpuTime) {
  for (const char* rate : {"max", "50"}) {
    ASSERT_EQ(probe({"-F", rate, "--", gather, "0.5"}).status, 0);
    const std::vector<abi::Sample> found = ticks(recorded());
    const double seconds = std::transform_reduce(
        found.begin(), found.end(), 0.0, std::plus(),
        [](const abi::Sample& tick) { return static_cast<double>(tick.period) / 1e9; });
    EXPECT_GT(seconds, 0.4) << rate;
    if (rate == std::string("50")) {
      EXPECT_LE(static_cast<double>(found.size()), seconds * 50 + 1);
    }
  }
}

TEST_F(AgentReach, ALibraryAtTheAddressOfAnEarlierOneGetsItsOwnName) {
  const Outcome outcome =
      probe({"-F", "max", "--", habits, "loads_libraries_in_turn",
             agent_program("libfirst_plugin.so"), agent_program("libsecond_plugin.so")});
  EXPECT_EQ(outcome.out, "no error\nZydis is absent\n");
  const auto rows = report_lines({"--sort=comm,dso,sym", "--format=csv"});
  EXPECT_THAT(rows, Contains(HasSubstr("first,libfirst_plugin.so,run_plugin")));
  EXPECT_THAT(rows, Contains(HasSubstr("second,libsecond_plugin.so,run_plugin")));
  // A burst that begins before the name changes may end in the next library, but not in its loop.
  EXPECT_THAT(rows, Not(Contains(HasSubstr("first,libsecond_plugin.so,run_plugin"))));
  EXPECT_THAT(rows, Not(Contains(HasSubstr("second,libfirst_plugin.so,run_plugin"))));
}

TEST_F(AgentReach, AnAccessHasItsOwnCallersAndNotTheTicks) {
  ASSERT_EQ(probe_habit("alternates_calls", {"-g"}).status, 0);
  const auto stacks = report_lines({"--format=folded", "--weight=samples"});
  EXPECT_THAT(stacks, Contains(HasSubstr("alternates_calls;left_branch;left_leaf")));
  EXPECT_THAT(stacks, Contains(HasSubstr("alternates_calls;right_branch;right_leaf")));
  EXPECT_THAT(stacks, Not(Contains(testing::ContainsRegex("left.*;right|right.*;left"))));
}

TEST_F(AgentReach, SharedMemoryIsReadAndReportedAsShared) {
  EXPECT_GT(loads_of_announced(probe_habit("reads_shared_memory").out), 0);
  EXPECT_THAT(recorded().mappings,
              Contains(testing::AllOf(testing::Field(&abi::MmapRecord::path, "/dev/zero (deleted)"),
                                      testing::Field(&abi::MmapRecord::flags, abi::kMapShared))));
}

TEST_F(AgentReach, MemoryThatTheKernelMappedIsNeverRead) {
  expect_never_read("reads_a_kernel_ring");
}

TEST_F(AgentReach, MemoryUnderUserfaultfdIsNeverRead) {
  expect_never_read("serves_its_own_page_faults");
}

TEST_F(AgentReach, AMissingOrForeignZydisIsReportedWithItsRemedy) {
  EXPECT_THAT(probe({gather, "0.1"}).err, Not(HasSubstr("Zydis")));
  const std::string installed = install("with_copy");
  for (const std::string& library :
       {std::string(), read_file(agent_program("libfirst_plugin.so"))}) {
    folder.write(std::string("with_copy/lib/memprof/") + ZYDIS_SONAME, library);
    const auto says_so = testing::ContainsRegex("could not load the Zydis.*install it");
    EXPECT_THAT(probe_shell(installed + " record -q --backend probe " + gather + " 0.1").err,
                says_so);
    EXPECT_THAT(report({}), HasSubstr("Zydis"));
    EXPECT_THAT(report({"--format=json"}), testing::ContainsRegex(R"("without_decoder":[1-9])"));
  }
}

TEST_F(AgentReach, TheProgramSeesOnlyItsOwnEnvironment) {
  const std::string show = habits + " shows_environment";
  for (const std::string given :
       {"env -i ", "env -i A=1 LD_PRELOAD=libm.so.6 B=2 ", "env -i LD_PRELOAD= "}) {
    const std::string line = given + show;
    EXPECT_EQ(probe_shell("\"$@\" " + line).out, probe_shell(line).out);
  }
  EXPECT_EQ(probe_shell("env -i A=1 \"$@\" " + show).out, "A=1\nauxiliary vector follows: 1\n");
  EXPECT_EQ(probe_shell("env -i LD_PRELOAD=libm.so.6 \"$@\" " + show).out,
            "LD_PRELOAD=libm.so.6\nauxiliary vector follows: 1\n");
}

TEST_F(AgentReach, AChildThatCouldNotReadTheAgentRunsInSilenceAndIsNamed) {
  const std::string as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups echo ran";
  const std::string installed = install("private");
  SKIP_IF(::geteuid() != 0, kNotRoot) << "only root can become another user";
  SKIP_WITHOUT_TOOL("setpriv");
  SKIP_IF(probe_shell(as_nobody).status != 0, kConfined) << "setuid is refused here";
  std::filesystem::permissions(folder / "private", std::filesystem::perms::owner_all);
  EXPECT_EQ(probe_shell(installed + " record --backend probe sh -c '" + as_nobody + " 2>&1'").out,
            "ran\n");
  EXPECT_THAT(unsampled(recorded()), ElementsAre("echo agent_unreadable"));
}

TEST_F(AgentReach, AnExecThatFailsIsNotReportedButOneUnderALimitIs) {
  const Outcome outcome =
      probe_shell("echo '#!/nonesuch' > broken; chmod +x broken; \"$@\"",
                  {"sh", "-c", "./broken 2>/dev/null; ulimit -v 30000; env echo ran 2>&1"});
  EXPECT_EQ(outcome.out, "ran\n");
  EXPECT_THAT(unsampled(recorded()), ElementsAre("env memory_limit"));
}

TEST_F(AgentReach, AChildOfGoIsNamedAsUnsampled) {
  const std::string source = source_dir() / "tests/agent/programs/workers.go";
  SKIP_WITHOUT_TOOL("go");
  SKIP_WITHOUT_TOOL("cc");
  const Outcome built = probe_shell("go build -o workers " + source);
  ASSERT_EQ(built.status, 0) << built.err;
  ASSERT_EQ(probe({"./workers"}).status, 0);
  EXPECT_THAT(unsampled(recorded()), ElementsAre("a child of workers started_without_libc"));
  EXPECT_THAT(report({"--sort=sym"}), HasSubstr("runtime."));
}

TEST_F(AgentReach, ARecorderInsideARecordingKeepsItsOwnProgram) {
  ASSERT_EQ(probe(probe_line({"-o", "inner.data", gather, "0.1"})).status, 0);
  EXPECT_THAT(ticks_by_name(recorded("inner.data")), Contains(Key("gather")));
  EXPECT_THAT(ticks_by_name(recorded()), Not(Contains(Key("gather"))));
}

// The fixture's own set-up asks only that the timer works.
using HeapTrackingAlone = Record;

TEST_F(HeapTrackingAlone, InstallsNoHandlerAndNoTimer) {
  const std::string show = "sed -n '/^SigCgt\\|^signal/p' /proc/self/status /proc/self/timers";
  const Outcome outcome = record({"sh", "-c", show + "; grep -q memprof-agent /proc/self/maps"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, run_program({"sh", "-c", show}).out);
}

}  // namespace
}  // namespace memprof::test
