#include <set>

#include "end_to_end/record_fixture.h"
#include "memprof/base/text.h"
#include "memprof/host/processes.h"
#include "memprof/symbols/build_id.h"
#include "support/brief_messages.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

class RecordLaunch : public Record {
 protected:
  static pid_t only_child_of(pid_t parent) {
    for (const pid_t pid : host::list_processes({})) {
      if (host::read_task_status({}, pid).value_or(host::TaskStatus{}).parent_pid == parent) {
        return pid;
      }
    }
    return 0;
  }
};

TEST_F(RecordLaunch, WritesMemorySamplesAndSaysWhatTheyAre) {
  const Outcome outcome = record({"--no-heap", "--no-inject", "--", gather, "0.2"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const RecordedFile file = recorded();
  EXPECT_THAT(file.warnings, testing::IsEmpty());
  EXPECT_GT(samples_on_announced(file, outcome.out), 100);
  EXPECT_FALSE(file.events[0].attr.samples(abi::kSampleRegsUser));
  EXPECT_EQ(file.notes.settings->backend, "timer");
  EXPECT_EQ(file.notes.settings->target, gather + " 0.2");
  EXPECT_EQ(file.notes.settings->boot_id, host::read_text("/proc/sys/kernel/random/boot_id"));
  ASSERT_NE(file.code_of("/gather"), nullptr);
  EXPECT_EQ(file.code_of("/gather")->build_id, symbols::read_build_id(gather));
  if (kTicksFollowAccesses) {
    EXPECT_THAT(file.notes.pages, testing::Not(testing::IsEmpty()));
  }

  std::uint64_t explained = 0;
  for (const auto& [reason, count] : file.notes.counts.no_address) {
    explained += count;
  }
  EXPECT_EQ(explained, file.samples_within(0, 1));
  EXPECT_THAT(outcome.err, HasSubstr("wrote " + counted(file.samples.size(), "sample")));
  EXPECT_THAT(outcome.err, testing::EndsWith("next: memprof report\n"));
  expect_brief(outcome.err);
}

TEST_F(RecordLaunch, FollowsForksExecsAndThreads) {
  const Outcome outcome = record({"sh", "-c", "\"$0\" 0.1; true", neighbours});
  const RecordedFile file = recorded();
  std::set<std::uint32_t> threads;
  for (const abi::Sample& sample : file.samples) {
    if (sample.tid != sample.pid) {
      threads.insert(sample.tid);
    }
  }
  EXPECT_EQ(threads.size(), 2);
  EXPECT_GT(samples_on_announced(file, outcome.out), 0);
}

TEST_F(RecordLaunch, TypeKeepsOneDirection) {
  ASSERT_EQ(record({"-t", "store", gather, "0.1"}).status, 0);
  const RecordedFile file = recorded();
  EXPECT_GT(file.notes.counts.filtered, file.samples.size());
  for (const abi::Sample& sample : file.samples) {
    EXPECT_NE(sample.data_src & abi::kOpStore, 0);
  }
}

TEST_F(RecordLaunch, CallChainsStartAtTheAccess) {
  ASSERT_EQ(record({"-g", "-c", "500000", gather, "0.1"}).status, 0);
  const RecordedFile file = recorded();
  ASSERT_THAT(file.samples, testing::Not(testing::IsEmpty()));
  for (std::size_t index = 0; index < file.samples.size(); ++index) {
    EXPECT_EQ(file.call_chains[index].at(1), file.samples[index].ip);
    EXPECT_EQ(file.samples[index].period, 500000);
  }
}

TEST_F(RecordLaunch, ADelayHoldsBackSamplesButNotMappings) {
  ASSERT_EQ(record({"-D", "100000", gather, "0.05"}).status, 0);
  EXPECT_THAT(recorded().samples, testing::IsEmpty());
  EXPECT_NE(recorded().code_of("/gather"), nullptr);

  std::filesystem::remove(folder / "perf.data");
  RunningProgram recorder = start({"-D", "50", gather, kUntilKilled});
  wait_for_samples([&](const RecordedFile& file) {
    return samples_on_announced(file, recorder.out_so_far()) > 0;
  });
}

TEST_F(RecordLaunch, TheKernelIsMappedOnlyWhenItIsSampled) {
  SKIP_IF(!opens_clock_event(true) || !shows_kernel_addresses(), kNoKernelEvents);
  const Outcome outcome = record({"--all-kernel", gather, "0"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const RecordedFile file = recorded();
  const auto is_kernel = [](const abi::MmapRecord& mapping) {
    return mapping.path.starts_with("[kernel.kallsyms]");
  };
  const auto kernel = std::ranges::find_if(file.mappings, is_kernel);
  ASSERT_TRUE(kernel != file.mappings.end());
  EXPECT_EQ(kernel->build_id, symbols::kernel_build_id());
  EXPECT_TRUE(std::ranges::any_of(file.samples, [&](const abi::Sample& sample) {
    return sample.ip - kernel->start < kernel->length;
  }));

  ASSERT_EQ(record({"--all-user", "true"}).status, 0);
  EXPECT_TRUE(std::ranges::none_of(recorded().mappings, is_kernel));
}

TEST_F(RecordLaunch, PassesOnTheCommandsStatus) {
  EXPECT_EQ(record({"sh", "-c", "exit 7"}).status, 7);
  EXPECT_EQ(record({"sh", "-c", "kill -USR1 $$"}).status, 128 + SIGUSR1);
  EXPECT_EQ(shell("trap '' CHLD; exec \"$@\"", {"sh", "-c", "exit 7"}).status, 7);
}

TEST_F(RecordLaunch, TheCommandStartsAsItWouldWithoutMemprof) {
  const std::string setup = "ulimit -Sn 200; umask 027; trap '' HUP PIPE; exec 7</dev/null; ";
  for (const Words& command : {Words{"grep", "-E", "^(SigBlk|SigIgn|Umask)", "/proc/self/status"},
                               Words{"cat", "/proc/self/limits", "-"}, Words{"ls", "/proc/self/fd"},
                               Words{"env", "-u", "_"}}) {
    const Outcome alone = shell(setup + "shift 4; (echo input || true) | \"$@\"", command);
    ASSERT_EQ(alone.status, 0) << alone.err;
    EXPECT_EQ(shell(setup + "(echo input || true) | \"$@\"", command).out, alone.out);
  }
}

TEST_F(RecordLaunch, AStopSignalEndsWithACompleteFile) {
  for (const auto& [signal_number, to_group] :
       {std::pair(SIGINT, true), {SIGINT, false}, {SIGTERM, false}, {SIGHUP, false}}) {
    std::filesystem::remove(folder / "perf.data");
    RunningProgram recorder = start({gather, kUntilKilled});
    wait_for_samples();
    ::kill(to_group ? -recorder.pid() : recorder.pid(), signal_number);
    const Outcome outcome = recorder.wait();
    EXPECT_EQ(outcome.status, 128 + signal_number);
    EXPECT_THAT(outcome.err, HasSubstr("wrote " + counted(recorded().samples.size(), "sample")));
    EXPECT_THAT(recorded().warnings, testing::IsEmpty());
  }
}

TEST_F(RecordLaunch, ACommandThatHandlesTheSignalEndsInItsOwnWay) {
  RunningProgram recorder = start(
      {"sh", "-c", "trap 'echo tidy; exit 5' TERM; echo ready; while :; do sleep 0.02; done"});
  wait_until([&] { return !recorder.out_so_far().empty(); });
  ::kill(recorder.pid(), SIGTERM);
  const Outcome outcome = recorder.wait();
  EXPECT_EQ(outcome.status, 5);
  EXPECT_EQ(outcome.out, "ready\ntidy\n");
  EXPECT_THAT(outcome.err, HasSubstr("stopped by SIGTERM before the run had ended"));
  EXPECT_TRUE(recorded().notes.counts.command.was_running);
}

TEST_F(RecordLaunch, AScriptsBackgroundJobStopsOnSigintThoughItsCommandIgnoresIt) {
  const Outcome outcome =
      shell("\"$@\" & until [ -e perf.data ]; do sleep 0.02; done; kill -INT $!; wait $!",
            {"sleep", kUntilKilled});
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(recorded().warnings, testing::IsEmpty());
}

TEST_F(RecordLaunch, AKilledRecorderLeavesAReadableFileAndARunningCommand) {
  RunningProgram recorder = start({gather, kUntilKilled});
  wait_for_samples();
  const pid_t command = only_child_of(recorder.pid());
  ASSERT_NE(command, 0);
  ::kill(recorder.pid(), SIGKILL);
  recorder.wait();
  EXPECT_TRUE(host::has_memory({}, command));
  ::kill(command, SIGKILL);

  const RecordedFile file = recorded();
  EXPECT_GE(file.samples.size(), 100);
  EXPECT_THAT(file.warnings, testing::Not(testing::IsEmpty()));
  EXPECT_EQ(file.code_of("/gather")->build_id, symbols::read_build_id(gather));
}

TEST_F(RecordLaunch, ALossAtTheVeryEndIsCounted) {
  RunningProgram recorder =
      start({"-m", "1", "sh", "-c", "echo $$; kill -STOP $PPID; exec \"$0\" 0.2", gather});
  wait_until([&] { return !recorder.out_so_far().empty(); });
  const pid_t command = std::stoi(recorder.out_so_far());
  wait_until([&] { return host::read_task_status({}, command).value().exited; });
  ::kill(recorder.pid(), SIGCONT);
  const Outcome outcome = recorder.wait();

  const RecordedFile file = recorded();
  SKIP_IF(kernel_is_before(6, 0), kOldKernel) << "it keeps no count of lost records";
  EXPECT_GT(file.lost, 100);
  EXPECT_THAT(outcome.err, HasSubstr("lost " + counted(file.lost, "record")));
  EXPECT_THAT(outcome.err, HasSubstr("try -m 1M"));
}

TEST_F(RecordLaunch, ABufferWithRoomIsNotBlamedForLosses) {
  const Outcome outcome = record({"-c", "10000", "-m", "512K", "true"});
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("full buffer")));
  EXPECT_EQ(recorded().lost, 0);
}

TEST_F(RecordLaunch, ADelayThatOutlastsTheCommandIsNamed) {
  EXPECT_THAT(record({"-D", "500000", "true"}).err, HasSubstr("delay of -D 500000"));
}

TEST_F(RecordLaunch, TicksInTheKernelAreNotCalledAccesses) {
  SKIP_IF(!opens_clock_event(true), kNoKernelEvents);
  const Outcome outcome = record({"-v", "--all-kernel", "true"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("sampled CPU time in kernel code"));
}

TEST_F(RecordLaunch, ABlockThatMovesOverAnUnmappedFileGetsAMapping) {
  const Outcome outcome = record({program_path("moved_block"), "0.3"});
  std::string name;
  std::uint64_t start = 0;
  std::istringstream(outcome.out) >> name >> std::hex >> start;
  std::vector<std::string> paths;
  for (const RecordedFile file = recorded(); const abi::MmapRecord& mapping : file.mappings) {
    if (start - mapping.start < mapping.length) {
      paths.push_back(mapping.path);
    }
  }
  EXPECT_THAT(paths, testing::ElementsAre(testing::EndsWith("moved_block"), "//anon"));
}

}  // namespace
}  // namespace memprof::test
