#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <numeric>
#include <set>
#include <thread>

#include "channel/segment_fixture.h"
#include "memprof/runahead/levels.h"

namespace memprof::channel {
namespace {

using testing::ElementsAre;

std::vector<std::uint64_t> numbers_below(std::uint64_t count) {
  std::vector<std::uint64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool becomes_readable(int fd, int timeout_ms) {
  pollfd watch{.fd = fd, .events = POLLIN};
  return ::poll(&watch, 1, timeout_ms) == 1;
}

class Rings : public testing::Test {
 protected:
  void drain_into(std::vector<std::uint64_t>& all, Pool pool = Pool::kRecords) const {
    const std::vector<std::uint64_t> more = drain_numbers(segment, pool);
    all.insert(all.end(), more.begin(), more.end());
  }

  SharedSegment segment{kSmallSegment};
  Channel channel = segment.channel();
};

TEST_F(Rings, AFullRingOverflowsIntoTheNextAndNothingIsOverwritten) {
  std::uint64_t sent = 0;
  while (send_number(channel, sent)) {
    ++sent;
  }
  EXPECT_EQ(sent, 4 * (kRingBytes / kNumberBytes));
  EXPECT_EQ(drain_numbers(segment), numbers_below(sent));
  EXPECT_TRUE(send_number(channel, 5));
}

TEST_F(Rings, ManyMoreThreadsThanRingsLoseAndRepeatNothing) {
  constexpr std::uint64_t kThreads = 220;
  constexpr std::uint64_t kEach = 50;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([this, thread] {
      for (std::uint64_t index = 0; index < kEach; ++index) {
        while (!send_number(channel, thread * kEach + index)) {
          std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
      }
    });
  }
  std::vector<std::uint64_t> received;
  while (received.size() < kThreads * kEach) {
    drain_into(received);
    std::this_thread::yield();
  }
  std::ranges::sort(received);
  EXPECT_EQ(received, numbers_below(kThreads * kEach));
}

TEST_F(Rings, AWriterThatIsKilledMidRecordLeavesWhatItCommittedAndItsRing) {
  for (std::uint64_t round = 0; round < 10; ++round) {
    const int status = in_child([&] {
      RingWriter ring = channel.claim(Pool::kHeapOwned, this_thread());
      if (ring) {
        put_number(ring, round);
        ring.put_word(~std::uint64_t{0});
        ::raise(SIGKILL);
      }
      return false;
    });
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
    segment.free_abandoned_rings();
  }
  EXPECT_EQ(drain_numbers(segment, Pool::kHeapOwned), numbers_below(10));
}

TEST_F(Rings, ALivingThreadKeepsItsRing) {
  EXPECT_TRUE(channel.claim(Pool::kHeapOwned, this_thread()));
  EXPECT_TRUE(channel.claim(Pool::kHeapOwned, this_thread()));
  segment.free_abandoned_rings();
  EXPECT_FALSE(channel.claim(Pool::kHeapOwned, this_thread()));
}

TEST_F(Rings, TheRecorderIsWokenAtHalfFullAndNoSooner) {
  RingWriter ring = channel.claim(Pool::kHeapOwned, this_thread());
  for (std::uint64_t index = 0; index < kRingBytes / 2 / kNumberBytes; ++index) {
    ASSERT_TRUE(ring.reserve(kNumberBytes));
    put_number(ring, index);
  }
  EXPECT_FALSE(becomes_readable(segment.wake_fd(), 20));
  ASSERT_TRUE(ring.reserve(kNumberBytes));
  EXPECT_TRUE(becomes_readable(segment.wake_fd(), 60'000));
  segment.acknowledge_wakeup();
  EXPECT_FALSE(becomes_readable(segment.wake_fd(), 0));
}

TEST_F(Rings, AWriterThatWaitsForRoomLosesNothing) {
  constexpr std::uint64_t kCount = 20'000;
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    RingWriter ring = channel.claim(Pool::kHeapOwned, this_thread());
    for (std::uint64_t index = 0; index < kCount && ring.reserve_or_wait(kNumberBytes); ++index) {
      put_number(ring, index);
    }
    done = true;
  });
  std::vector<std::uint64_t> received;
  for (bool last = false; !last;) {
    last = done;
    becomes_readable(segment.wake_fd(), 50);
    segment.acknowledge_wakeup();
    drain_into(received, Pool::kHeapOwned);
  }
  EXPECT_EQ(received, numbers_below(kCount));
}

TEST_F(Rings, ARecorderThatReadsNothingIsWaitedForOnce) {
  RingWriter ring = channel.claim(Pool::kHeapOwned, this_thread());
  while (ring.reserve_or_wait(kNumberBytes)) {
    put_number(ring, 0);
  }
  // Were each to wait, the test would run out of time.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    ASSERT_FALSE(ring.reserve_or_wait(kNumberBytes));
  }
  drain_numbers(segment, Pool::kHeapOwned);
  EXPECT_TRUE(ring.reserve_or_wait(kNumberBytes));
}

TEST(Levels, EachHasItsOwnNameAndItsOwnFlagsForPerfToGroupBy) {
  std::vector<std::string> names;
  std::set<std::uint16_t> flags;
  for (const runahead::TimedLevel level :
       {runahead::TimedLevel::kNone, runahead::TimedLevel::kL1OrL2, runahead::TimedLevel::kL2OrL3,
        runahead::TimedLevel::kL3, runahead::TimedLevel::kL3OrRam, runahead::TimedLevel::kRam,
        runahead::TimedLevel::kOtherCoreOrRam, runahead::TimedLevel::kStreaming}) {
    const auto source = abi::DataSource::unpack(data_source_word(abi::kOpLoad, level, false));
    names.push_back(abi::level_text(source).value_or("none"));
    flags.insert(source.lvl);
    EXPECT_EQ(abi::snoop_text(source), std::nullopt);
    EXPECT_EQ(abi::locked_text(source), "No");
  }
  EXPECT_THAT(names,
              ElementsAre("none", "L1 or L2 hit", "L2 or L3 hit", "L3 hit", "L3 or Local RAM hit",
                          "RAM hit", "Other core or RAM", "Streaming (no level)"));
  EXPECT_EQ(flags.size(), names.size());
  EXPECT_EQ(abi::locked_text(abi::DataSource::unpack(
                data_source_word(abi::kOpStore, runahead::TimedLevel::kNone, true))),
            "Yes");
}

}  // namespace
}  // namespace memprof::channel
