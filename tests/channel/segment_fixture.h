#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <functional>
#include <vector>

#include <gmock/gmock.h>

#include "memprof/channel/attach.h"
#include "memprof/channel/shared_segment.h"
#include "ring_reader.h"

namespace memprof::channel {

inline constexpr std::uint64_t kRingBytes = 4096;
inline constexpr std::uint64_t kNumberBytes = 24;  // of a record, so that records wrap unevenly
inline constexpr SegmentOptions kSmallSegment{.settings = {.probe = true, .tick_period_ns = 1234},
                                              .pools = {{{4, kRingBytes}, {2, kRingBytes}}}};

inline Owner this_thread() {
  return {static_cast<std::uint32_t>(::getpid()), static_cast<std::uint32_t>(::gettid())};
}

inline void put_number(RingWriter& ring, std::uint64_t number) {
  ring.put(abi::RecordHeader{.size = kNumberBytes});
  ring.put_word(number);
  ring.put_word(~number);
  ring.commit();
}

inline bool send_number(const Channel& channel, std::uint64_t number) {
  RingWriter ring =
      channel ? channel.claim(Pool::kRecords, this_thread(), kNumberBytes) : RingWriter();
  if (!ring) {
    return false;
  }
  put_number(ring, number);
  ring.release();
  return true;
}

inline std::vector<std::uint64_t> drain_numbers(const SharedSegment& segment,
                                                Pool pool = Pool::kRecords) {
  std::vector<std::uint64_t> numbers;
  for (const RingView& ring : segment.rings(pool)) {
    capture::RingReader(ring.control->page, ring.data).drain([&](abi::RecordView record) {
      ByteCursor body(record.body());
      numbers.push_back(body.read<std::uint64_t>());
      EXPECT_EQ(body.read<std::uint64_t>(), ~numbers.back());
    });
    ring.wake_writer();
  }
  return numbers;
}

// Gives the child's wait status, which is zero if `work` gave true.
inline int in_child(const std::function<bool()>& work) {
  const pid_t pid = ::fork();
  if (pid == 0) {
    ::_exit(work() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(pid, &status, 0);
  return status;
}

}  // namespace memprof::channel
