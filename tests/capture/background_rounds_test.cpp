#include "stream/background_rounds.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include "memprof/base/error.h"

namespace memprof::capture {
namespace {

// Gives each round one record of 8 bytes.
void run_rounds(BackgroundRounds& rounds, int count) {
  const abi::RecordHeader record{.size = 8};
  for (int round = 0; round < count; ++round) {
    rounds.add(abi::RecordView(bytes_of(record)));
    rounds.end_round();
  }
}

TEST(BackgroundRounds, GoOnWhileOneIsStuckAndLoseNothing) {
  std::promise<void> unstuck;
  const std::future<void> gate = unstuck.get_future();
  std::vector<std::size_t> sizes;
  BackgroundRounds rounds([&](Bytes records, auto) {
    gate.wait();
    sizes.push_back(records.size());
  });
  run_rounds(rounds, 4);
  unstuck.set_value();
  rounds.catch_up();
  EXPECT_THAT(sizes, testing::ElementsAre(8, 24));
}

TEST(BackgroundRounds, CopyATraceThatWraps) {
  std::vector<std::pair<std::uint64_t, std::string>> seen;
  BackgroundRounds rounds([&](Bytes, std::span<const BackgroundRounds::Trace> traces) {
    for (const auto& [header, bytes] : traces) {
      seen.emplace_back(
          header.offset,
          std::string(reinterpret_cast<const char*>(bytes.bytes().data()), bytes.size()));
    }
  });
  std::string ring = "de-abc";
  rounds.add_trace({.offset = 3}, RingBytes{std::as_bytes(std::span(ring).last(3)),
                                            std::as_bytes(std::span(ring).first(2))});
  std::ranges::fill(ring, '-');
  rounds.end_round();
  rounds.catch_up();
  EXPECT_THAT(seen, testing::ElementsAre(testing::Pair(3, "abcde")));
}

TEST(BackgroundRounds, KeepTheBacklogWithinItsLimit) {
  std::vector<std::size_t> sizes;
  BackgroundRounds rounds(
      [&](Bytes records, auto) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        sizes.push_back(records.size());
      },
      16);
  run_rounds(rounds, 10);
  rounds.catch_up();
  EXPECT_THAT(sizes, testing::Each(testing::Le(16)));
}

TEST(BackgroundRounds, PassOnAFailure) {
  std::atomic<int> calls = 0;
  BackgroundRounds rounds([&](Bytes, auto) {
    if (++calls == 1) {
      throw Error("the disk is full", "");
    }
  });
  run_rounds(rounds, 1);
  EXPECT_THROW(rounds.catch_up(), Error);
}

}  // namespace
}  // namespace memprof::capture
