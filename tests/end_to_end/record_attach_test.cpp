#include <sched.h>
#include <unistd.h>

#include <list>

#include "end_to_end/record_fixture.h"
#include "memprof/host/processes.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

// Two threads that were busy before memprof started.
class RecordAttach : public Record {
 protected:
  void SetUp() override {
    Record::SetUp();
    if (IsSkipped() || HasFatalFailure()) {
      return;
    }
    wait_until([&] {
      workers = host::list_threads({}, target.pid());
      std::erase(workers, target.pid());
      return workers.size() >= 2;
    });
  }

  // Records until each of `tids` has been seen, then presses Ctrl-C.
  RecordedFile record_until_seen(const Words& arguments, const std::vector<pid_t>& tids) {
    RunningProgram recorder = start(arguments);
    wait_for_samples([&](const RecordedFile& file) {
      return std::ranges::all_of(tids, [&](pid_t tid) { return samples_of(file, tid) >= 50; });
    });
    ::kill(recorder.pid(), SIGINT);
    EXPECT_EQ(recorder.wait().status, 0);
    EXPECT_TRUE(host::has_memory({}, target.pid()));
    return recorded();
  }
  static std::size_t samples_of(const RecordedFile& file, pid_t tid) {
    return static_cast<std::size_t>(
        std::ranges::count(file.samples, static_cast<std::uint32_t>(tid), &abi::Sample::tid));
  }

  RunningProgram target{{neighbours, kUntilKilled}};
  std::string pid = std::to_string(target.pid());
  std::vector<pid_t> workers;
};

TEST_F(RecordAttach, APidGivesEveryThreadWithItsNameAndMappings) {
  const RecordedFile file = record_until_seen({"-p", pid + ',' + pid}, workers);
  EXPECT_GT(samples_on_announced(file, target.out_so_far()), 0);
  EXPECT_EQ(std::ranges::count(file.names, "neighbours", &abi::CommRecord::name), 3);
  EXPECT_NE(file.code_of("/neighbours")->build_id, "");
  EXPECT_EQ(std::ranges::count(file.mappings, "[stack]", &abi::MmapRecord::path), 1);
  EXPECT_EQ(file.events[0].ids.size(), 3 * host::online_cpus({}).size());
  if (kTicksFollowAccesses) {
    EXPECT_THAT(file.notes.pages, testing::Contains(testing::Field(&perfdata::PageFacts::page_size,
                                                                   ::getpagesize())));
  }
}

TEST_F(RecordAttach, ATidGivesThatThreadAlone) {
  const RecordedFile file = record_until_seen({"--tid", std::to_string(workers[1])}, {workers[1]});
  EXPECT_EQ(samples_of(file, workers[1]), file.samples.size());
  EXPECT_GT(samples_on_announced(file, target.out_so_far()), 0);
}

TEST_F(RecordAttach, AThreadIsNotAPid) {
  const Outcome outcome = record({"-p", std::to_string(workers[0])});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("use -p " + pid));
}

TEST_F(RecordAttach, TheCommandOnlySetsTheDuration) {
  ASSERT_EQ(record({"-p", pid, "--", gather, "0.05"}).status, 0);
  const RecordedFile file = recorded();
  EXPECT_THAT(file.samples, testing::Each(testing::Field(&abi::Sample::pid, target.pid())));
  EXPECT_EQ(file.code_of("/gather"), nullptr);
}

TEST_F(RecordAttach, EndsWhenTheTargetDoes) {
  RunningProgram recorder = start({"-p", pid, "--", "sleep", "1000"});
  wait_for_samples();
  ::kill(target.pid(), SIGKILL);
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_THAT(recorded().warnings, testing::IsEmpty());
}

TEST_F(RecordAttach, RaisesTheDescriptorLimitAsFarAsItMay) {
  std::list<RunningProgram> sleepers;
  std::string pids = pid;
  while (sleepers.size() < 30) {
    pids += ',' + std::to_string(sleepers.emplace_back(Words{"sleep", kUntilKilled}).pid());
  }
  EXPECT_EQ(shell("ulimit -Sn 32; \"$@\"", {"-p", pids, "true"}).status, 0);
  const Outcome refused = shell("ulimit -n 32; \"$@\"", {"-p", pids, "true"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("ulimit"));
}

// These sample kernel code, so as not to decode whatever else the machine is running.
class RecordCpus : public RecordAttach {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TIMER();
    SKIP_IF(!opens_clock_event(true, true), kNoKernelEvents);
  }

  RunningProgram copier{{"dd", "if=/dev/zero", "of=/dev/null", "bs=1M"}};
};

TEST_F(RecordCpus, AllOfThemIncludesWhatWasRunning) {
  const RecordedFile file = record_until_seen({"-a", "--all-kernel"}, {copier.pid()});
  EXPECT_THAT(file.names, testing::Contains(testing::Field(&abi::CommRecord::name, "dd")));
  EXPECT_NE(file.code_of("/neighbours"), nullptr);
}

TEST_F(RecordCpus, AListSamplesOnlyThere) {
  const int cpu = ::sched_getcpu();
  cpu_set_t only{};
  CPU_SET(static_cast<std::size_t>(cpu), &only);
  ASSERT_EQ(::sched_setaffinity(copier.pid(), sizeof only, &only), 0);
  const RecordedFile file =
      record_until_seen({"-C", std::to_string(cpu), "--all-kernel"}, {copier.pid()});
  EXPECT_THAT(file.samples, testing::Each(testing::Field(&abi::Sample::cpu, cpu)));
}

}  // namespace
}  // namespace memprof::test
