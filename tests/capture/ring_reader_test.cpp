#include "ring_reader.h"

#include <algorithm>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "memprof/base/error.h"

namespace memprof::capture {
namespace {

constexpr std::size_t kTestRingSize = 256;

// Every word depends on `number`, so a torn or misplaced record cannot equal it.
ByteBuffer numbered_record(std::uint64_t number, std::size_t words) {
  ByteBuffer out;
  abi::encode_record(out, abi::RecordType::kSample, static_cast<std::uint16_t>(number), [&] {
    for (std::size_t word = 0; word < words; ++word) {
      out.put(number * 0x9e3779b97f4a7c15 + word);
    }
  });
  return out;
}

// The kernel's side of a ring.
struct RingInMemory {
  explicit RingInMemory(std::uint64_t position = 0) {
    control.data_head = control.data_tail = control.aux_head = control.aux_tail = position;
  }

  // False, with nothing written, if there is no room.
  bool write(Bytes data, std::uint64_t& head, std::uint64_t& tail) {
    std::uint64_t position = std::atomic_ref(head).load(std::memory_order_relaxed);
    if (position + data.size() - std::atomic_ref(tail).load(std::memory_order_acquire) >
        bytes.size()) {
      return false;
    }
    for (const std::byte byte : data) {
      bytes[position++ % bytes.size()] = byte;
    }
    std::atomic_ref(head).store(position, std::memory_order_release);
    return true;
  }
  bool write(Bytes record) { return write(record, control.data_head, control.data_tail); }

  bool holds(const std::byte* at) const {
    return !std::less<const std::byte*>()(at, bytes.data()) &&
           std::less<const std::byte*>()(at, bytes.data() + bytes.size());
  }

  abi::ControlPage control{};
  std::vector<std::byte> bytes = std::vector<std::byte>(kTestRingSize);
};

TEST(RingReader, ReadsEverySizeAtEveryOffsetAndCopiesOnlyWhatWraps) {
  for (std::size_t offset = 0; offset < kTestRingSize; offset += 8) {
    for (std::size_t words = 0; words < kTestRingSize / 8; ++words) {
      // The 64-bit position itself runs over too.
      RingInMemory ring(offset - kTestRingSize);
      const ByteBuffer written = numbered_record(offset, words);
      ASSERT_TRUE(ring.write(written.bytes()));
      int visits = 0;
      RingReader(ring.control, ring.bytes).drain([&](abi::RecordView record) {
        ++visits;
        EXPECT_TRUE(std::ranges::equal(record.bytes(), written.bytes()));
        EXPECT_EQ(ring.holds(record.bytes().data()), offset + written.size() <= kTestRingSize);
        EXPECT_NE(ring.control.data_tail, ring.control.data_head) << "room given back too soon";
      });
      ASSERT_EQ(visits, 1) << "offset " << offset << ", words " << words;
      ASSERT_EQ(ring.control.data_tail, ring.control.data_head);
    }
  }
}

// A side that can do nothing sleeps, so that neither starves the other on a loaded machine.
TEST(RingReader, ReadsWhatAConcurrentWriterWrote) {
  constexpr std::uint64_t kRecords = 3000;
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::microseconds(1)); };
  RingInMemory ring;
  const std::jthread writer([&](const std::stop_token& stop) {
    for (std::uint64_t number = 0; number < kRecords; ++number) {
      const ByteBuffer record = numbered_record(number, number % 7);
      while (!ring.write(record.bytes()) && !stop.stop_requested()) {
        pause();
      }
    }
  });
  RingReader reader(ring.control, ring.bytes);
  for (std::uint64_t next = 0; next < kRecords && !HasFailure();) {
    const std::uint64_t before = next;
    reader.drain([&](abi::RecordView record) {
      EXPECT_TRUE(std::ranges::equal(record.bytes(), numbered_record(next, next % 7).bytes()));
      ++next;
    });
    if (next == before) {
      pause();
    }
  }
}

TEST(RingReader, RefusesASizeThatMakesNoSense) {
  for (const int size : {0, 4, 12, 24, 1024}) {
    RingInMemory ring;
    ring.write(bytes_of(abi::RecordHeader{.size = static_cast<std::uint16_t>(size)}));
    ring.write(bytes_of(std::uint64_t{0}));
    EXPECT_THROW(RingReader(ring.control, ring.bytes).drain([](abi::RecordView) {}), Error) << size;
  }
}

TEST(AuxReader, GivesTheUnreadBytesFromEveryOffset) {
  const ByteBuffer trace = numbered_record(1, kTestRingSize / 8);
  for (std::size_t offset = 0; offset < kTestRingSize; ++offset) {
    for (const std::size_t size : {std::size_t{1}, std::size_t{101}, kTestRingSize}) {
      RingInMemory ring(kTestRingSize + offset);
      const Bytes written = trace.bytes().first(size);
      ring.write(written, ring.control.aux_head, ring.control.aux_tail);
      AuxReader reader(ring.control, ring.bytes);
      ByteBuffer read;
      reader.drain([&](std::uint64_t position, RingBytes bytes) {
        EXPECT_EQ(position, kTestRingSize + offset);
        read.append(bytes.first);
        read.append(bytes.second);
      });
      ASSERT_TRUE(std::ranges::equal(read.bytes(), written)) << offset << ' ' << size;
      reader.drain([](std::uint64_t, RingBytes) { ADD_FAILURE() << "read twice"; });
    }
  }
}

TEST(RingReader, KnowsWhetherTheRingEverFilled) {
  RingInMemory ring;
  ring.bytes.resize(64 << 10);
  RingReader reader(ring.control, ring.bytes);
  const ByteBuffer record = numbered_record(1, 1000);
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(ring.write(record.bytes()));
    reader.drain([](abi::RecordView) {});
  }
  EXPECT_FALSE(reader.has_filled());
  ASSERT_TRUE(ring.write(record.bytes()));
  reader.drain([&](abi::RecordView) {
    while (ring.write(record.bytes())) {
    }
  });
  EXPECT_TRUE(reader.has_filled());
}

}  // namespace
}  // namespace memprof::capture
