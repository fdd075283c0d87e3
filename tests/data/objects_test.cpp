#include <random>

#include <nlohmann/json.hpp>

#include "data/data_fixture.h"

namespace memprof::test {
namespace {

using perfdata::ThreadArea;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::uint64_t kBias = 0x550000000000;
constexpr std::uint64_t kMapped = 0x7f0000000000;
constexpr std::uint64_t kMiB = 1 << 20;

class Objects : public ReportingOnData {
 protected:
  void start_thread(std::uint32_t tid, std::uint64_t time) {
    builder.fork({.pid = kPid, .parent_pid = kPid, .tid = tid, .parent_tid = kPid, .time = time});
  }
  void give_stack(std::uint32_t tid, std::uint64_t time) {
    builder.thread_areas.push_back(
        {.pid = kPid, .tid = tid, .time = time, .start = kMapped, .size = 4096});
  }
  // From code that is in no known mapping.
  void allocate(std::uint64_t start, std::uint64_t size, std::uint64_t from = 5,
                std::uint64_t until = perfdata::kForever) {
    builder.allocation({.pid = kPid, .start = start, .size = size, .from = from, .until = until},
                       {0x1234});
  }
};

TEST_F(Objects, WhatIsNoVariableIsNamedByItsMapping) {
  map(kMapped, 96 * kMiB, "//anon");
  map(kMapped + 100 * kMiB, 4096, "//anon");
  map(kMapped + 200 * kMiB, kMiB, "/var/db/orders.idx", 0x3000);
  map(kMapped + 300 * kMiB, kMiB, "[stack]");
  map(kMapped + 400 * kMiB, kMiB, "[heap]");
  map(kMapped + 500 * kMiB, kMiB, "/SYSV0000abcd (deleted)");
  for (std::uint64_t mapping = 0; mapping < 7; ++mapping) {
    touch(kMapped + mapping * 100 * kMiB + 8);
  }
  touch(0xffff888000001000);
  touch(0);
  EXPECT_THAT(values("object"),
              ElementsAre("anonymous mapping of 64 MiB to 128 MiB", "anonymous mapping under 1 MiB",
                          "file orders.idx from offset 0x3000", "stack of thread 1", "[heap]",
                          "System V shared memory", "in no known mapping", "kernel", "null"));
  EXPECT_EQ(values("site"), values("object"));
}

TEST_F(Objects, AStackIsItsThreadsOnlyWhileThatLives) {
  map(kMapped, 8192, "//anon");
  start_thread(900, 10);
  give_stack(900, 10);
  builder.exit({.pid = kPid, .tid = 900, .time = 20});
  start_thread(800, 30);  // It takes the stack over, and the recorder never sees that.
  builder.exit({.pid = kPid, .tid = 800, .time = 40});
  start_thread(900, 50);
  give_stack(900, 55);
  for (const std::uint64_t time : {9U, 10U, 19U, 35U, 50U}) {
    touch(kMapped + 8, time);
  }
  touch(kMapped + 4096, 50);
  const std::string unowned = "anonymous mapping under 1 MiB";
  EXPECT_THAT(values("object"), ElementsAre(unowned, "stack of thread 2", "stack of thread 2",
                                            unowned, "stack of thread 4", unowned));
}

TEST_F(Objects, AnExecEndsAThreadsAreasAndStartsTheCountAgain) {
  builder.comm(5, {.pid = kPid, .tid = kPid, .name = "first", .exec = true});
  builder.thread_areas.push_back({kPid, kPid, 5, ThreadArea::Kind::kDescriptor, kMapped - 64, 64});
  start_thread(101, 6);
  builder.comm(20, {.pid = kPid, .tid = kPid, .name = "second", .exec = true});
  start_thread(102, 30);
  give_stack(102, 30);
  touch(kMapped - 8, 10);
  touch(kMapped - 8, 40);
  touch(kMapped, 40);
  EXPECT_THAT(values("object"),
              ElementsAre("thread control block", "in no known mapping", "stack of thread 2"));
}

TEST_F(Objects, AnAllocationIsNamedOnlyWhileItLives) {
  map(kMapped, kMiB, "[heap]");
  allocate(kMapped, 48, 10, 20);
  touch(kMapped + 47, 10);
  touch(kMapped + 48, 10);
  touch(kMapped, 9);
  touch(kMapped, 20);
  touch(kMapped, 10, kPid + 1);
  const std::string outside = "[heap], in no known allocation";
  EXPECT_THAT(values("object"), ElementsAre("48 B allocated by unknown code", outside, outside,
                                            outside, "in no known mapping"));
}

TEST_F(Objects, ASitesAllocationsShareOneRowWhateverTheirSizes) {
  for (std::uint64_t index = 0; index < 500; ++index) {
    allocate(kMapped + 1024 * index, 8 + index);
    add({.addr = kMapped + 1024 * index});
  }
  EXPECT_THAT(rows("-s object", "object,samples"),
              ElementsAre("various sizes allocated by unknown code|500"));
}

TEST_F(Objects, ANameDoesNotDependOnWhichSizesWereSampled) {
  allocate(kMapped, 4096);
  builder.heap.stacks.back().smallest_size = 16;
  builder.heap.stacks.back().largest_size = 4096;
  touch(kMapped);
  EXPECT_THAT(values("object"), ElementsAre("various sizes allocated by unknown code"));
}

TEST_F(Objects, TheReportSaysWhyHeapHasNoNames) {
  touch(kMapped);
  builder.heap.summary.why_not = "--no-heap was given";
  EXPECT_THAT(text(""), HasSubstr("Heap is named by mapping, because --no-heap was given."));
  EXPECT_THAT(text("-s mem"), Not(HasSubstr("Heap")));
  EXPECT_EQ(json("-s mem")["heap"]["why_not"], "--no-heap was given");

  builder.heap.summary = {.tracked = true};
  EXPECT_THAT(text("-s object"), Not(HasSubstr("mapping,")));
  builder.heap.summary = {.tracked = true,
                          .dropped_records = 1200,
                          .agent_samples = 7,
                          .own_allocators = 1,
                          .matched_until = 5};
  EXPECT_THAT(run("report", "-s object --format csv").err,
              testing::AllOf(HasSubstr("dropped 1,200 allocation records"),
                             HasSubstr("7 samples inside memprof's own agent"),
                             HasSubstr("1 process with an allocator linked into the program"),
                             HasSubstr("did not finish")));
}

TEST_F(Objects, TheReportNamesTheSitesThatWereFollowedOnlyInPart) {
  allocate(kMapped, 24);
  touch(kMapped);
  EXPECT_THAT(text("-s object"), Not(HasSubstr("skipped")));
  builder.heap.partial_stacks = {0};
  builder.heap.summary.allocations = 5000;
  builder.heap.summary.skipped_allocations = 4000;
  EXPECT_THAT(run("report", "-s object --format csv").err,
              testing::AllOf(HasSubstr("4,000 of 5,000 allocations were skipped"),
                             HasSubstr("more than is shown: 24 B allocated by unknown code.")));
  EXPECT_EQ(json("-s mem")["heap"]["skipped_allocations"], 4000);
}

TEST_F(Objects, RowsHaveTheirObjectsSizeAndCountWhereTheRecordingDoes) {
  allocate(kMapped, 24);
  allocate(kMapped + 64, 24);
  touch(kMapped);
  const auto objects = [&] { return json("-s object")["tables"][0]["rows"][0]["objects"]; };
  EXPECT_EQ(objects()["live"], nullptr);
  EXPECT_THAT(text("-s object"), Not(HasSubstr("Live")));

  // Allocations, their bytes, the peak, its bytes and times, the program, and whether it is exact.
  builder.heap.sizes = {{0, 24, 24}, {1, 24, 24}};
  builder.heap.counts = {{0, {5000, 120'000, 1000, 24'000, 10, 50, 1, 1}},
                         {1, {700, 16'800, 200, 4800, 40, 90, 1, 1}}};
  EXPECT_EQ(objects(), nlohmann::json::parse(R"({"size": 24, "live": 1200, "live_bytes": 28800,
      "allocations": 5700, "allocated_bytes": 136800, "exact": true})"));
  EXPECT_THAT(text("-s object"), testing::ContainsRegex("24 B +1,200 "));
  EXPECT_THAT(run("report", "-s site --format csv").out, HasSubstr(",24,1200,28800,5700,136800,"));

  builder.heap.counts[1].counts.from = 50;
  EXPECT_THAT(text("-s object"), HasSubstr(">=1,000 ")) << "the peaks do not overlap";
  builder.heap.counts[1].counts.from = 40;
  builder.heap.counts[1].counts.program = 2;
  EXPECT_EQ(objects()["live"], 1000) << "each process has its own peak";
  EXPECT_EQ(objects()["exact"], true);
  builder.heap.counts[0].counts.shared_depth = 1;
  EXPECT_EQ(objects()["exact"], false) << "an unsampled stack makes the same call";
}

TEST_F(Objects, NamesDependOnNeitherTheOrderOfSamplesNorTheWorkers) {
  std::mt19937_64 random(7);
  map(kMapped, kMiB, "//anon");
  start_thread(101, 300);
  give_stack(101, 300);
  std::uint64_t expected = 0;
  for (std::uint64_t slot = 0; slot < 256; ++slot) {
    allocate(kMapped + 4096 + 32 * slot, 24, 100 + slot, 600 + slot);
  }
  for (int count = 0; count < 30000; ++count) {
    const std::uint64_t offset = random() % 16384;
    const std::uint64_t time = 10 + random() % 1000;
    const std::uint64_t slot = (offset - 4096) / 32;
    expected += slot < 256 && offset % 32 < 24 && time >= 100 + slot && time < 600 + slot ? 1 : 0;
    add({.time = time, .addr = kMapped + offset});
  }
  const Rows alone = rows("-s object -j 1", "object,samples");
  EXPECT_THAT(alone,
              testing::Contains("24 B allocated by unknown code|" + std::to_string(expected)));
  EXPECT_EQ(rows("-s object -j 5", "object,samples"), alone);
}

class Variables : public Objects, public testing::WithParamInterface<const char*> {
 protected:
  std::uint64_t global(std::string_view name) const {
    return kBias + symbol_with(program->objects(), name).start;
  }
};

TEST_P(Variables, AGlobalEndsWhereItEndsAndSaysWhereItIsDefined) {
  const std::string path = data_program(GetParam(), "bss_global");
  SKIP_UNLESS_BUILT(path);
  load(path, kBias);
  touch(global("swarm") + 64 * 32768 - 1);
  touch(global("odd") + 4098);
  touch(kBias + program->image()->section(".interp")->address);
  EXPECT_THAT(values("object"), ElementsAre("swarm", "odd", ".interp in bss_global"));
  EXPECT_THAT(values("site"),
              ElementsAre("bss_global.c:6", "bss_global.c:5", ".interp in bss_global"));
  EXPECT_THAT(text(""), HasSubstr("swarm defined at bss_global.c:6"));
  EXPECT_THAT(run("script", "").out, HasSubstr("\tswarm\tbss_global\tswarm\n"));

  touch(global("odd") + 4099);
  EXPECT_NE(values("object").back(), "odd");
}

TEST_P(Variables, StaticLocalsAndThreadLocalsHaveTheNamesInTheSource) {
  const std::string path = data_program(GetParam(), "other_data");
  SKIP_UNLESS_BUILT(path);
  load(path, kBias);
  start_thread(101, 5);
  const symbols::Symbol variable = symbol_with(program->thread_locals(), "per_thread");
  const std::uint64_t end = variable.start + variable.size;
  builder.thread_areas.push_back(
      {kPid, 101, 5, ThreadArea::Kind::kThreadLocal, kMapped, end + 8, kBias + 64});
  touch(global("history"));
  touch(kMapped + end - 1);
  touch(kMapped + end);
  EXPECT_THAT(values("object"), ElementsAre("static_local()::history", "thread-local per_thread",
                                            "thread-local storage"));
  EXPECT_THAT(values("site"),
              ElementsAre("other_data.c:23", "other_data.c:11", "thread-local storage"));
}

INSTANTIATE_TEST_SUITE_P(, Variables, testing::Values("gcc", "clang"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace memprof::test
