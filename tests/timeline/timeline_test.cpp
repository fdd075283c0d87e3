#include "memprof/timeline/timeline.h"

#include <gmock/gmock.h>

#include "timeline/random_history.h"

namespace memprof::timeline {
namespace {

using test::NaiveMachine;

Change mapped(std::uint64_t time, std::uint32_t pid, std::uint64_t start, std::uint64_t length,
              const char* path, std::uint32_t prot = abi::kProtRead) {
  return {time, abi::MmapRecord{
                    .pid = pid, .start = start, .length = length, .prot = prot, .path = path}};
}

void expect_same_answer(const Timeline& timeline, NaiveMachine& naive, std::uint32_t pid,
                        std::uint64_t address, std::uint64_t time) {
  const Found found = timeline.find(pid, address, time);
  const auto page = naive.page_at(pid, address);
  ASSERT_EQ(found.index != kNone, page.has_value());
  if (page) {
    const Mapping& mapping = timeline.mappings()[found.index];
    EXPECT_EQ(timeline.files()[mapping.file].path, page->path);
    EXPECT_EQ(address - mapping.start + mapping.file_offset, page->file_offset + address % 4096);
  }
  // Callers cache the answer for these ranges.
  EXPECT_TRUE(found.addresses.contains(address) && found.times.contains(time));
  for (const std::uint64_t corner : {found.addresses.first, found.addresses.last}) {
    EXPECT_EQ(timeline.find(pid, corner, found.times.first).index, found.index);
    EXPECT_EQ(timeline.find(pid, corner, found.times.last).index, found.index);
  }
}

TEST(Timeline, AgreesWithReplayOnRandomHistories) {
  for (int seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::vector<Change> changes = test::random_changes(random);
    const Timeline timeline(changes);
    NaiveMachine naive(changes);
    for (std::uint64_t time = 0; time <= test::kHistoryLength; ++time) {
      naive.advance_to(time);
      for (std::uint32_t task = 1; task <= test::kHistoryTasks; ++task) {
        expect_same_answer(timeline, naive, task,
                           test::kHistoryBase + random() % (test::kHistoryPages * 4096), time);
        const std::uint32_t name = timeline.thread(task, time).name;
        EXPECT_EQ(name != kNone ? std::optional(timeline.thread_name(name)) : std::nullopt,
                  naive.name_of(task));
      }
    }
  }
}

TEST(Timeline, ALongLineOfForksHandsDownOnlyWhatCameBeforeEach) {
  constexpr std::uint32_t kDepth = 5000;
  std::vector<Change> changes;
  for (std::uint32_t pid = 1; pid <= kDepth; ++pid) {
    const std::uint64_t time = 3 * std::uint64_t{pid};
    changes.push_back(mapped(time, pid, std::uint64_t{pid} << 12, 4096, "/before"));
    changes.push_back({time + 1, abi::TaskRecord{pid + 1, pid, pid + 1, pid, time + 1}});
    changes.push_back(mapped(time + 2, pid, 0, 1 << 30, "/after"));
  }
  const Timeline timeline(std::move(changes));
  for (std::uint64_t page = 1; page <= kDepth; ++page) {
    ASSERT_EQ(timeline.find(kDepth + 1, page << 12, 1 << 30).index, 2 * (page - 1));
    ASSERT_EQ(timeline.find(kDepth / 2, page << 12, 3 * kDepth / 2).index != kNone,
              page <= kDepth / 2);
  }
}

TEST(Timeline, KeepsTheKernelApartFromProcesses) {
  const Timeline timeline({mapped(0, abi::kAbsent, 0xffff0000, 0x1000, "[kernel.kallsyms]_text")});
  EXPECT_EQ(timeline.find_in_kernel(0xffff0010, 5).index, 0);
  EXPECT_EQ(timeline.find(abi::kAbsent, 0xffff0010, 5).index, kNone);
}

TEST(Timeline, AMappingMayRunToTheEndOfMemory) {
  const Timeline timeline(
      {mapped(1, 7, 0x1000, ~std::uint64_t{0}, "/a"), mapped(2, 7, 0x2000, 0, "/b")});
  EXPECT_EQ(timeline.find(7, 0x2000, 5).index, 0);
  EXPECT_EQ(timeline.find(7, 0xfff, 5).index, kNone);
}

TEST(Timeline, PairsTheDataOfAFileWithItsCode) {
  const Timeline timeline({mapped(1, 7, 0x1000, 0x3000, "/lib"),
                           mapped(2, 7, 0x2000, 0x1000, "/lib", abi::kProtExecute),
                           mapped(3, 7, 0x9000, 0x1000, "/table"),
                           {4, abi::TaskRecord{8, 7, 8, 7, 4}},
                           mapped(5, 8, 0x3000, 0x1000, "/lib"),
                           mapped(6, 8, 0x4000, 0x1000, "//anon")});
  const auto mappings = timeline.mappings();
  EXPECT_EQ(mappings[0].code_after, 1);
  EXPECT_EQ(mappings[2].code_before, kNone);
  EXPECT_EQ(mappings[3].code_before, 1);
  EXPECT_EQ(timeline.mapping_below(mappings[4]), &mappings[3]);
  EXPECT_EQ(timeline.mapping_below(mappings[3]), &mappings[1]);
  EXPECT_EQ(timeline.mapping_below(mappings[2]), &mappings[0]);
  EXPECT_EQ(timeline.mapping_below(mappings[0]), nullptr);
}

}  // namespace
}  // namespace memprof::timeline
