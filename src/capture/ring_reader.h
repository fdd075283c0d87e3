#pragma once

#include <atomic>
#include <cstdint>

#include "memprof/abi/control_page.h"
#include "memprof/abi/record.h"
#include "memprof/base/bytes.h"

// Readers of the two rings that the kernel fills. Both borrow the control page and the ring, whose
// size is a power of two. Heads and tails only grow. A head is loaded with acquire, so that the
// bytes before it are visible, and a tail is stored with release, so that they have been read
// before the writer may reuse them.
namespace memprof::capture {

// Bytes that may run past the end of a ring and go on at its start.
struct RingBytes {
  Bytes first;
  Bytes second;

  static RingBytes at(Bytes ring, std::uint64_t position, std::uint64_t size);
  std::size_t size() const { return first.size() + second.size(); }
};

class RingReader {
 public:
  RingReader(abi::ControlPage& control, Bytes ring) : control_(&control), ring_(ring) {}

  // Visits each record that has been written, then gives their room back. A record is a view into
  // the ring, valid during its visit; only one that wraps is copied. Throws Error if it is damaged.
  template <typename Visit>
  void drain(Visit visit) {
    const std::uint64_t head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
    const std::atomic_ref tail(control_->data_tail);
    const std::uint64_t start = tail.load(std::memory_order_relaxed);
    for (std::uint64_t position = start; position != head;) {
      const Bytes record = record_at(position, head - position);
      visit(abi::RecordView(record));
      position += record.size();
    }
    tail.store(head, std::memory_order_release);
    // The kernel wrote on meanwhile, without the room that has only now been given back.
    const std::uint64_t used = std::atomic_ref(control_->data_head).load() - start;
    has_filled_ = has_filled_ || used + kLongestKernelRecord > ring_.size();
  }

  // Gives up on whatever has been written, after a drain has found it damaged.
  void skip_unread() {
    // The damage may be to the head, and no record can follow one that is not aligned.
    constexpr std::uint64_t kAligned = -std::uint64_t{sizeof(abi::RecordHeader)};
    const std::uint64_t head = std::atomic_ref(control_->data_head).fetch_and(kAligned);
    std::atomic_ref(control_->data_tail).store(head & kAligned);
  }

  // Whether a record may ever have found no room.
  bool has_filled() const { return has_filled_; }

 private:
  // A mapping with the longest path, or a sample with a call chain of a thousand frames.
  static constexpr std::uint64_t kLongestKernelRecord = 9 << 10;

  Bytes record_at(std::uint64_t position, std::uint64_t unread);

  abi::ControlPage* control_;
  Bytes ring_;
  ByteBuffer unwrapped_;
  bool has_filled_ = false;
};

// The AUX ring holds a stream of trace bytes, with no records of the kernel's.
class AuxReader {
 public:
  AuxReader(abi::ControlPage& control, Bytes ring) : control_(&control), ring_(ring) {}

  std::size_t capacity() const { return ring_.size(); }

  // If any bytes are unread, calls `visit(their offset in the stream, RingBytes)`, then gives
  // their room back.
  template <typename Visit>
  void drain(Visit visit) {
    const std::uint64_t head = std::atomic_ref(control_->aux_head).load(std::memory_order_acquire);
    const std::atomic_ref tail(control_->aux_tail);
    if (const std::uint64_t position = tail.load(std::memory_order_relaxed); position != head) {
      visit(position, RingBytes::at(ring_, position, head - position));
      tail.store(head, std::memory_order_release);
    }
  }

 private:
  abi::ControlPage* control_;
  Bytes ring_;
};

}  // namespace memprof::capture
