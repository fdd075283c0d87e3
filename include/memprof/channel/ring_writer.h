#pragma once

#include <linux/futex.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <ctime>

#include "memprof/channel/layout.h"
#include "memprof/freestanding/system_call.h"

// A ring has one writer and one reader, and works as the kernel's perf ring does. Its head and tail
// count bytes and only grow. The writer puts records beyond the head and then publishes the new
// head, and the recorder copies them out and then publishes the new tail.
//
// The recorder drains on a timer, and sooner if a writer passes half full and signals
// Header::wakeups. `wakeup_pending` holds that to one system call for each drain. A writer that
// must not lose a record sets RingControl::waiting and sleeps on it until the recorder has drained.
namespace memprof::channel {

using freestanding::system_call;

// Adds one to a futex word in the shared memory, and wakes all who sleep on it.
inline void signal_counter(std::uint32_t& counter) {
  std::atomic_ref(counter).fetch_add(1);
  system_call(SYS_futex, &counter, FUTEX_WAKE, INT32_MAX);
}

inline bool recorder_lives(Header& header) {
  return (std::atomic_ref(header.recorder).load(std::memory_order_relaxed) & kLiveRecorderMask) !=
         0;
}

// The writing end of a claimed ring. It is plain data: zero bytes are "no ring", and nothing is
// released on destruction. The child of a fork must forget its copy without releasing it.
//
//   if (ring.reserve(sizeof record)) { ring.put(record); ring.commit(); }
//
// A record is a whole number of 64-bit words, laid out as records.h or heap_records.h says.
// All is safe in a signal handler, but one writer must not be entered twice at once.
class RingWriter {
 public:
  constexpr RingWriter() = default;
  RingWriter(Header& header, RingControl& control, std::uint64_t* data, std::uint64_t bytes)
      : header_(&header),
        control_(&control),
        data_(data),
        mask_(bytes - 1),
        head_(std::atomic_ref(control.page.data_head).load(std::memory_order_relaxed)),
        limit_(head_) {}

  explicit operator bool() const { return control_ != nullptr; }

  // Whether `bytes` more fit. Makes no system call.
  bool has_room(std::uint64_t bytes) const { return head_ + bytes - tail() <= capacity(); }

  // The same, but it wakes the recorder as the ring passes half full.
  bool reserve(std::uint64_t bytes) { return head_ + bytes <= limit_ || extend_limit(bytes); }

  // Sleeps until the recorder has made room. False if the recorder is gone, or has read nothing
  // for kPatienceSeconds; after that, writers do not wait again until it has.
  bool reserve_or_wait(std::uint64_t bytes) { return reserve(bytes) || wait_for_room(bytes); }

  void put_word(std::uint64_t word) {
    data_[(head_ & mask_) / sizeof word] = word;
    head_ += sizeof word;
  }

  template <typename Words>
  void put(const Words& words) {
    static_assert(sizeof words % sizeof(std::uint64_t) == 0);
    for (std::size_t offset = 0; offset < sizeof words; offset += sizeof(std::uint64_t)) {
      std::uint64_t word = 0;
      __builtin_memcpy(&word, reinterpret_cast<const char*>(&words) + offset, sizeof word);
      put_word(word);
    }
  }

  // Shows the recorder all that was put. A writer that is killed before this has written nothing.
  void commit() {
    std::atomic_ref(control_->page.data_head).store(head_, std::memory_order_release);
  }

  // Another writer may claim the ring at once, and carries on after what was committed.
  void release() {
    std::atomic_ref(control_->owner).store(0, std::memory_order_release);
    *this = {};
  }

  static constexpr int kPatienceSeconds = 2;

 private:
  std::uint64_t capacity() const { return mask_ + 1; }
  std::uint64_t tail() const { return std::atomic_ref(control_->page.data_tail).load(); }

  [[gnu::noinline]] bool extend_limit(std::uint64_t bytes) {
    const std::uint64_t start = tail();
    const std::uint64_t needed = head_ + bytes - start;
    const bool past_half = needed > capacity() / 2;
    if (past_half) {
      wake_recorder();
    }
    if (needed > capacity()) {
      return false;
    }
    limit_ = start + (past_half ? capacity() : capacity() / 2);
    return true;
  }

  void wake_recorder() const {
    const std::atomic_ref wakeup_pending(header_->wakeup_pending);
    if (wakeup_pending.load() == 0 && wakeup_pending.exchange(1) == 0) {
      signal_counter(header_->wakeups);
    }
  }

  // It sleeps in slices, since nothing wakes it when the recorder is killed. Deadlines are absolute
  // so that the program's signals cannot put them off.
  [[gnu::noinline]] bool wait_for_room(std::uint64_t bytes) {
    constexpr int kSlicesPerSecond = 20;
    constexpr long kSecond = 1'000'000'000;
    const std::atomic_ref gave_up_at(control_->gave_up_at);
    timespec deadline{};
    if (!recorder_lives(*header_) || gave_up_at.load() == tail() + 1 ||
        system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &deadline) < 0) {
      return reserve(bytes);
    }
    for (int slice = 0; slice < kPatienceSeconds * kSlicesPerSecond && recorder_lives(*header_);
         ++slice) {
      deadline.tv_nsec += kSecond / kSlicesPerSecond;
      deadline.tv_sec += deadline.tv_nsec / kSecond;
      deadline.tv_nsec %= kSecond;
      for (long woken = 0; woken == 0 || woken == -EINTR || woken == -EAGAIN;) {
        std::atomic_ref(control_->waiting).store(1);
        if (reserve(bytes)) {
          return true;
        }
        woken = system_call(SYS_futex, &control_->waiting, FUTEX_WAIT_BITSET, 1, &deadline, 0,
                            FUTEX_BITSET_MATCH_ANY);
      }
    }
    gave_up_at.store(tail() + 1);
    return reserve(bytes);
  }

  Header* header_ = nullptr;
  RingControl* control_ = nullptr;
  std::uint64_t* data_ = nullptr;
  std::uint64_t mask_ = 0;
  std::uint64_t head_ = 0;
  std::uint64_t limit_ = 0;  // the head may go this far without a look at the tail
};

}  // namespace memprof::channel
