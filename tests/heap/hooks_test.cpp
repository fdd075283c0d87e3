#include <dlfcn.h>

#include <gmock/gmock.h>

#include "heap/expectations.h"
#include "heap/heap_tracker.h"
#include "support/run_program.h"
#include "support/skip.h"

// The real agent in real programs, and the real tracker. Only the samples are made up, so that
// nothing depends on where a tick happens to fall.
namespace memprof::test {
namespace {

using Words = std::vector<std::string>;

class Hooks : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_IF(!emulator().empty(), kEmulated) << "an emulated program cannot be given the agent";
#if !defined(__x86_64__) && !defined(__aarch64__)
    SKIP_IF(true, kArchitecture) << "the agent is for x86-64 and arm64";
#endif
    ASSERT_FALSE(agent_for_tests().empty());
    const host::HostPaths paths;
    const backend::EventPlan plan{.agent = {.probe = true}};
    // It insists, since one of the odd stacks goes through generated code.
    const channel::SegmentOptions options{
        .settings = {.heap = true,
                     .insists = true,
                     .heap_clock = capture::choose_heap_clock(paths, plan)},
        .pools = {{{8, 32 << 10}, {4, 64 << 10}, {2, 64 << 10}}}};
    segment_.emplace(options);
    clock_.emplace(paths, plan, std::nullopt);
  }

  void start_tracker() { tracker_.emplace(*segment_, *clock_, heap::MatcherOptions{100}); }

  std::string run(Words command, const std::string& allocator = "") {
    command.front() = heap_program_path(command.front());
    command.insert(command.begin(),
                   {"env", "LD_PRELOAD=" + agent_for_tests() + ":" + allocator,
                    std::string(channel::kAddressVariable) + "=" + segment_->address()});
    const Outcome outcome = run_program(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  perfdata::HeapNotes match(const std::vector<Expectation>& expected) {
    capture::HeapQueries queries;
    for (const Expectation& next : expected) {
      queries.samples.push_back({next.pid, next.last_byte(), next.time});
    }
    perfdata::HeapNotes notes = tracker_->finish(queries);
    // As reading a file does.
    for (const auto& [object, until] : notes.ends) {
      notes.objects.at(object).until = until;
    }
    return notes;
  }

  // Gives the notes, all of which the tracker makes at its end.
  perfdata::HeapNotes check(const Words& command, const std::string& allocator = "") {
    start_tracker();
    const auto expected = read_expectations(run(command, allocator));
    perfdata::HeapNotes notes = match(expected);
    EXPECT_EQ(notes.summary.dropped_records, 0);
    check_expectations(expected, notes);
    return notes;
  }

 private:
  std::optional<channel::SharedSegment> segment_;
  std::optional<capture::HeapClockReader> clock_;
  std::optional<capture::HeapTracker> tracker_;
};

// A program, an allocator to preload, and a scenario.
class Scenario
    : public Hooks,
      public testing::WithParamInterface<std::tuple<const char*, const char*, const char*>> {};

TEST_P(Scenario, EachAddressIsMatchedToWhatWasAliveThere) {
  const auto [program, allocator, scenario] = GetParam();
  SKIP_IF(!run_program({"env", std::string("LD_PRELOAD=") + allocator, "true"}).err.empty(),
          kNoTool)
      << allocator << " is not installed";
  check({program, scenario}, allocator);
}

std::string scenario_name(const testing::TestParamInfo<Scenario::ParamType>& info) {
  const auto [program, allocator, scenario] = info.param;
  std::string name = std::string(program) + '_' + allocator + '_' + scenario;
  std::ranges::replace_if(name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Libc, Scenario,
                         testing::Combine(testing::Values("allocations_O0", "allocations_O2"),
                                          testing::Values(""),
                                          testing::Values("malloc", "new", "failing-new", "mmap",
                                                          "reuse", "threads", "fork", "odd",
                                                          "flood", "turns")),
                         scenario_name);
INSTANTIATE_TEST_SUITE_P(
    OtherAllocators, Scenario,
    testing::Combine(testing::Values("allocations_O2"),
                     testing::Values("libjemalloc.so.2", "libtcmalloc_minimal.so.4"),
                     testing::Values("malloc", "new", "failing-new", "mmap", "threads", "fork")),
    scenario_name);

TEST_F(Hooks, CodeThatTakesAnUnloadedLibrarysPlaceHasItsOwnFrames) {
  const std::string small = heap_program_path("libsmall_frame.so");
  const auto notes =
      check({"allocations_O2", "unload", small, heap_program_path("liblarge_frame.so"), small});
  EXPECT_EQ(notes.stacks.size(), 3);
}

TEST_F(Hooks, ABlockEndsWhenADeeplyBoundLibraryReleasesIt) {
  for (const std::string library : {"liblazy_releaser.so", "libnow_releaser.so"}) {
    check({"allocations_O2", "bypass", heap_program_path(library),
           std::to_string(RTLD_LAZY | RTLD_DEEPBIND)});
  }
}

TEST_F(Hooks, ABlockEndsWhenItIsReleasedThroughItsAllocatorsOwnInterface) {
  for (const std::string allocator : {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
    for (const std::string library : {"liblazy_releaser.so", "libnow_releaser.so"}) {
      check({"allocations_O2", "bypass", heap_program_path(library), std::to_string(RTLD_LAZY)},
            allocator);
    }
  }
}

TEST_F(Hooks, PastTheBudgetOnlyTheSiteThatKeepsFreeingIsSkipped) {
  const perfdata::HeapSummary summary = check({"allocations_O2", "churn"}).summary;
  EXPECT_NEAR(static_cast<double>(summary.allocations), 1'062'505, 20);
  EXPECT_GT(summary.skipped_allocations, 800'000);
  EXPECT_LT(summary.skipped_allocations, 1'000'000);
}

TEST_F(Hooks, ALastingBlockIsNotBlamedForItsNeighbours) {
  EXPECT_GT(check({"allocations_O2", "mingle"}).summary.skipped_allocations, 300'000);
}

TEST_F(Hooks, ACacheWhoseEntriesAreReplacedWhenOldKeepsItsNames) {
  check({"allocations_O2", "cache"});
}

TEST_F(Hooks, LastingBlocksFromTheCallersOfOneWrapperKeepTheirNames) {
  check({"allocations_O2", "build"});
}

TEST_F(Hooks, ATreeThatGrowsByRecursionKeepsItsNames) {
  start_tracker();
  auto expected = read_expectations(run({"allocations_O2", "tree"}));
  for (Expectation& node : expected) {
    node.outer_frames.clear();  // They were taken after the recursion had ended.
  }
  const perfdata::HeapNotes notes = match(expected);
  check_expectations(expected, notes);
  EXPECT_LT(notes.summary.skipped_allocations, notes.summary.allocations / 20);
}

TEST_F(Hooks, TheAllocatorReturnsTheSameAddresses) {
  start_tracker();
  EXPECT_EQ(run({"allocations_O2", "layout"}),
            run_program({heap_program_path("allocations_O2"), "layout"}).out);
}

TEST_F(Hooks, LibrariesThatACProgramLoadsGetTheirOwnOperatorNew) {
  start_tracker();
  EXPECT_EQ(run({"c_host", heap_program_path("libplain_plugin.so")}), "no new\nhandler\ncaught\n");
  EXPECT_EQ(run({"c_host", heap_program_path("libown_new_plugin.so")}),
            "no new\nown new\nown new\ncaught\n");
  EXPECT_GT(match({}).summary.allocations, 0);
}

TEST_F(Hooks, AnAllocatorInTheExecutableIsReportedAndNothingIsTracked) {
  start_tracker();
  const std::string plugin = heap_program_path("libplain_plugin.so");
  EXPECT_EQ(run({"own_malloc_host", plugin}), "no new\nhandler\ncaught\n");
  const auto notes = match({{.time = 1ULL << 62}});
  EXPECT_EQ(notes.summary.own_allocators, 1);
  EXPECT_EQ(notes.summary.allocations, 0);
}

class LinkedJemalloc : public Hooks {
 protected:
  void SetUp() override {
    Hooks::SetUp();
    SKIP_IF(!run_program({"cc", "-print-file-name=libjemalloc_pic.a"}).out.starts_with('/'),
            kNoTool)
        << "libjemalloc_pic.a is not installed";
  }

  perfdata::HeapSummary check_blocks(const Words& command) {
    start_tracker();
    auto expected = read_expectations(run(command));
    for (Expectation& block : expected) {
      block.outer_frames.clear();  // The stacks start inside jemalloc.
    }
    const perfdata::HeapNotes notes = match(expected);
    check_expectations(expected, notes);
    return notes.summary;
  }
};

TEST_F(LinkedJemalloc, EachWayToAllocateAndReleaseIsFollowed) {
  EXPECT_EQ(check_blocks({"linked_jemalloc"}).own_allocators, 0);
}

TEST_F(LinkedJemalloc, HooksThatCostTooMuchAreRemovedAndNoNameOutlastsThem) {
  const perfdata::HeapSummary summary = check_blocks({"linked_jemalloc", "churn"});
  EXPECT_EQ(summary.own_allocators, 1);
  EXPECT_LT(summary.allocations, 10'000'000);
}

TEST_F(LinkedJemalloc, AStrippedProgramIsReportedAndNothingIsTracked) {
  const TempDir folder;
  ASSERT_EQ(
      run_program({"strip", heap_program_path("linked_jemalloc"), "-o", folder / "copy"}).status,
      0);
  start_tracker();
  run({folder / "copy"});
  const auto notes = match({{.time = 1ULL << 62}});
  EXPECT_EQ(notes.summary.own_allocators, 1);
  EXPECT_EQ(notes.summary.allocations, 0);
}

// The block's release is among what is lost, so the ledger alone would still name it.
TEST_F(Hooks, WhenNobodyReadsTheLogTheProgramRunsOnAndNothingDoubtfulIsNamed) {
  const auto expected = read_expectations(run({"allocations_O2", "flood"}));
  start_tracker();
  const auto notes = match(expected);
  EXPECT_GT(notes.summary.dropped_records, 30'000);
  ASSERT_EQ(expected.size(), 2);
  check_expectations({expected.back()}, notes);
}

}  // namespace
}  // namespace memprof::test
