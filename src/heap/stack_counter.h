#pragma once

#include <algorithm>
#include <cstdint>

#include "memprof/perfdata/heap_notes.h"

namespace memprof::heap {

// Counts the objects of one allocation stack, and finds when their bytes were most.
class StackCounter {
 public:
  // The totals, which the peak does not depend on.
  void add_allocations(std::uint64_t objects, std::uint64_t bytes) {
    counts_.allocations += objects;
    counts_.allocated_bytes += bytes;
  }

  // Changes with the same time are one step, so their order makes no peak.
  void change_live(std::uint64_t time, std::int64_t objects, std::int64_t bytes) {
    if (time != since_) {
      end_level(time);
    }
    objects_ += static_cast<std::uint64_t>(objects);
    bytes_ += static_cast<std::uint64_t>(bytes);
  }

  // What is alive now stays so until `time`, after which nothing is known.
  perfdata::HeapCounts counts_until(std::uint64_t time) const {
    StackCounter ended = *this;
    ended.end_level(time);
    return ended.counts_;
  }

 private:
  // Of equal peaks the longest is kept, as the likeliest to overlap those of other stacks.
  void end_level(std::uint64_t time) {
    time = std::max(time, since_);
    if (static_cast<std::int64_t>(bytes_) > 0 &&
        (bytes_ > counts_.live_bytes ||
         (bytes_ == counts_.live_bytes && time - since_ > counts_.until - counts_.from))) {
      counts_.live_objects = objects_;
      counts_.live_bytes = bytes_;
      counts_.from = since_;
      counts_.until = time;
    }
    since_ = time;
  }

  perfdata::HeapCounts counts_;
  std::uint64_t objects_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t since_ = 0;
};

}  // namespace memprof::heap
