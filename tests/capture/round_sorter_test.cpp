#include "memprof/capture/round_sorter.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include <gmock/gmock.h>

namespace memprof::capture {
namespace {

// A record's time, and its place in the order of adding.
using Stamp = std::pair<std::uint64_t, std::uint64_t>;

struct SortedStamps {
  void add(std::uint64_t time) {
    ByteBuffer record;
    abi::encode_record(record, abi::RecordType::kSample, 0,
                       [&] { record.put(std::array{time, std::uint64_t{added.size()}}); });
    added.emplace_back(time, added.size());
    sorter.add(time, abi::RecordView(record.bytes()));
  }

  RoundSorter sorter;
  std::vector<Stamp> added;
  std::vector<Stamp> delivered;
  RoundSorter::Deliver deliver = [this](std::uint64_t, abi::RecordView record) {
    const auto words = load<std::array<std::uint64_t, 2>>(record.body().data());
    delivered.emplace_back(words[0], words[1]);
  };
};

TEST(RoundSorter, HoldsRecordsForOneRoundAndNoLonger) {
  SortedStamps stamps;
  stamps.add(20);
  stamps.sorter.end_round(stamps.deliver);
  EXPECT_THAT(stamps.delivered, testing::IsEmpty());
  stamps.add(30);
  stamps.add(10);
  stamps.sorter.end_round(stamps.deliver);
  EXPECT_THAT(stamps.delivered, testing::ElementsAre(Stamp(10, 2), Stamp(20, 0)));
  stamps.sorter.end_round(stamps.deliver);
  EXPECT_EQ(stamps.delivered.size(), 3);
}

TEST(RoundSorter, SortsRingsThatAreWrittenWhileTheyAreRead) {
  std::mt19937 random(7);
  SortedStamps stamps;
  std::array<std::vector<std::uint64_t>, 4> rings;
  std::uint64_t now = 1;
  const auto read = [&](std::vector<std::uint64_t>& ring) {
    for (const std::uint64_t time : std::exchange(ring, {})) {
      stamps.add(time);
    }
  };
  for (int round = 0; round < 200; ++round) {
    for (auto& ring : rings) {
      for (auto count = random() % 6; count > 0; --count) {
        now += random() % 2;
        rings.at(random() % rings.size()).push_back(now);
      }
      read(ring);
    }
    stamps.sorter.end_round(stamps.deliver);
  }
  std::ranges::for_each(rings, read);
  stamps.sorter.finish(stamps.deliver);

  ASSERT_FALSE(std::ranges::is_sorted(stamps.added));
  std::ranges::sort(stamps.added);
  EXPECT_EQ(stamps.delivered, stamps.added);
}

}  // namespace
}  // namespace memprof::capture
