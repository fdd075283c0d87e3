#pragma once

#include <cstdint>
#include <vector>

#include "memprof/base/memo.h"
#include "memprof/timeline/overlay.h"

// When each thread was running, as far as its samples on any data show. Time is cut into slots, and
// a thread has a bit for each slot in which it was sampled. It ran through a gap between two such
// slots unless the gap is much longer than is usual for it.
namespace memprof::c2c {

inline constexpr int kSlotBits = 17;  // 131 µs

// One worker fills each.
class SampledSlots {
 public:
  // A bit for each of 64 consecutive slots.
  struct SlotWord {
    std::uint32_t tid = 0;
    std::uint64_t index = 0;
    std::uint64_t bits = 0;
  };

  void add(std::uint32_t tid, std::uint64_t time) {
    const std::uint64_t slot = time >> kSlotBits;
    SlotWord& word = words_[tid % kOpenWords];
    if (word.tid != tid || word.index != slot / 64) {
      words_.push_back(std::exchange(word, {tid, slot / 64}));
    }
    words_[tid % kOpenWords].bits |= std::uint64_t{1} << slot % 64;
  }
  void merge(const SampledSlots& other) {
    words_.insert(words_.end(), other.words_.begin(), other.words_.end());
  }

 private:
  friend class Activity;

  // The first so many are the latest of each thread, by the low bits of its id. Some are empty.
  static constexpr std::size_t kOpenWords = 1024;

  std::vector<SlotWord> words_ = std::vector<SlotWord>(kOpenWords);
};

// Threads may share it.
class Activity {
 public:
  Activity() = default;
  explicit Activity(SampledSlots sampled);

  // It has samples on both sides of `time`, and no further apart than is usual for it.
  bool was_running(std::uint32_t tid, std::uint64_t time) const;
  // For how long it ran on end, around one of its samples.
  std::uint64_t length_of_turn(std::uint32_t tid, std::uint64_t time) const;
  bool runs_after(std::uint32_t tid, std::uint64_t time) const;
  std::size_t thread_count() const { return thread_count_; }

 private:
  const timeline::Range* turn_at(std::uint32_t tid, std::uint64_t slot) const;

  Memo<timeline::Range> places_by_tid_;  // in turns_
  std::vector<timeline::Range> turns_;   // in slots; a thread's are together, and ascend
  std::size_t thread_count_ = 0;
};

}  // namespace memprof::c2c
