#include "memprof/heap/object_index.h"

#include <random>

#include <gtest/gtest.h>

#include "memprof/perfdata/recording.h"
#include "support/recording_builder.h"
#include "support/temp_dir.h"

namespace memprof::test {
namespace {

using perfdata::HeapNotes;
using perfdata::HeapObject;

// False if a note is malformed.
bool read_back(const RecordingBuilder& builder, perfdata::Notes& notes) {
  const TempDir dir;
  const perfdata::Recording recording(builder.write(dir.path() / "perf.data"));
  bool sound = true;
  recording.scan({.on_record = [&](abi::RecordView record, std::uint64_t) {
    sound &= record.type() != abi::RecordType::kMemprofNote || perfdata::read_note(record, notes);
  }});
  return sound;
}

TEST(HeapNotes, SurviveTheFile) {
  RecordingBuilder builder;
  for (std::uint64_t index = 0; index < 5000; ++index) {
    builder.allocation({.pid = 7,
                        .start = 64 * index,
                        .size = 48,
                        .from = index,
                        .call = abi::HeapCall::kCalloc,
                        .element_size = 12},
                       {index, 2, 3});
  }
  builder.heap.ends = {{.object = 4999, .until = 6000}};
  builder.heap.summary.dropped_records = 3;
  perfdata::Notes notes;
  ASSERT_TRUE(read_back(builder, notes));
  EXPECT_EQ(notes.heap.summary, builder.heap.summary);
  ASSERT_EQ(notes.heap.objects.size(), 5000U);
  const HeapObject& last = notes.heap.objects.back();
  EXPECT_EQ(std::tuple(last.pid, last.start, last.size, last.from, last.until, last.element_size),
            std::tuple(7U, 64U * 4999, 48U, 4999U, 6000U, 12U));
  EXPECT_EQ(last.call, abi::HeapCall::kCalloc);
  EXPECT_EQ(notes.heap.stacks.at(last.stack).return_addresses,
            (std::vector<std::uint64_t>{4999, 2, 3}));
}

TEST(HeapNotes, SayWhyNothingWasTracked) {
  RecordingBuilder builder;
  builder.heap.summary.why_not = "--no-heap was given";
  perfdata::Notes notes;
  ASSERT_TRUE(read_back(builder, notes));
  EXPECT_EQ(notes.heap.summary, builder.heap.summary);
}

TEST(HeapNotes, MayReferOnlyToWhatCameBefore) {
  for (const auto damage : {+[](HeapNotes& heap) { heap.objects[0].stack = 1; },
                            +[](HeapNotes& heap) { heap.objects[0].size = ~0ULL; },
                            +[](HeapNotes& heap) { heap.ends = {{.object = 1}}; }}) {
    RecordingBuilder builder;
    builder.sample({});
    builder.allocation({.start = 16, .size = 8}, {});
    damage(builder.heap);
    perfdata::Notes notes;
    EXPECT_FALSE(read_back(builder, notes));
  }
}

std::uint32_t find_by_search(const HeapNotes& heap, std::uint32_t pid, std::uint64_t address,
                             std::uint64_t time) {
  for (std::uint32_t index = 0; index < heap.objects.size(); ++index) {
    const HeapObject& object = heap.objects[index];
    if (object.pid == pid && address - object.start < object.size && object.from <= time &&
        time < object.until && time <= heap.summary.matched_until) {
      return index;
    }
  }
  return timeline::kNone;
}

TEST(ObjectIndex, AgreesWithASearchThroughoutTheRangesThatItPromises) {
  std::mt19937 random(1);
  HeapNotes heap{.summary = {.tracked = true, .matched_until = 190}};
  while (heap.objects.size() < 150) {
    HeapObject next{.pid = static_cast<std::uint32_t>(random() % 2),
                    .start = random() % 200,
                    .size = 1 + random() % 20,
                    .from = random() % 200};
    next.until = next.from + 1 + random() % 30;
    if (std::ranges::none_of(heap.objects, [&](const HeapObject& old) {
          return old.pid == next.pid && old.start < next.start + next.size &&
                 next.start < old.start + old.size && old.from < next.until &&
                 next.from < old.until;
        })) {
      heap.objects.push_back(next);
    }
  }
  const heap::ObjectIndex index(heap);
  for (int round = 0; round < 5000; ++round) {
    const auto pid = static_cast<std::uint32_t>(random() % 3);
    const std::uint64_t address = random() % 230;
    const std::uint64_t time = random() % 230;
    const timeline::Found found = index.find(pid, address, time);
    ASSERT_EQ(found.index, find_by_search(heap, pid, address, time));
    ASSERT_TRUE(found.addresses.contains(address) && found.times.contains(time));
    for (const std::uint64_t edge : {found.addresses.first, found.addresses.last}) {
      ASSERT_EQ(found.index, find_by_search(heap, pid, edge, found.times.first));
      ASSERT_EQ(found.index, find_by_search(heap, pid, edge, found.times.last));
    }
  }
}

}  // namespace
}  // namespace memprof::test
