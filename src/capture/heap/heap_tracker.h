#pragma once

#include <cstdint>
#include <future>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "heap/heap_clock.h"
#include "memprof/base/descriptor.h"
#include "memprof/channel/shared_segment.h"
#include "memprof/heap/matcher.h"

namespace memprof::capture {

// What the rest of the recorder has learnt in one round.
struct HeapQueries {
  std::vector<heap::SampledAddress> samples;
  std::vector<std::pair<std::uint32_t, std::uint64_t>> new_programs;  // pid and time
};

// How samples of this plan's backend relate to the log.
// `live_span_ns` is the sink's.
heap::MatcherOptions matcher_options(const backend::EventPlan& plan,
                                     std::optional<std::uint64_t> live_span_ns);

// Drains the agents' heap rings and matches samples, on a thread of its own: the program waits
// when a ring is full, so this must not stall with the work on samples. A call throws what the
// thread threw.
class HeapTracker {
 public:
  // `segment` must outlive this object.
  HeapTracker(channel::SharedSegment& segment, const HeapClockReader& clock,
              const heap::MatcherOptions& options);
  HeapTracker(const HeapTracker&) = delete;
  HeapTracker& operator=(const HeapTracker&) = delete;
  ~HeapTracker();

  // Hands over the queries, and gives the notes that earlier ones have led to.
  perfdata::HeapNotes exchange(HeapQueries queries);
  // The same for the last time, when it waits until all are answered.
  perfdata::HeapNotes finish(HeapQueries queries);

 private:
  void run();
  void stop();
  // True if there is more to match at once.
  bool make_pass();
  void drain_ring(std::size_t number, const channel::RingView& ring);
  void end_dead_programs(std::uint64_t now);

  channel::SharedSegment& segment_;
  HeapClockReader clock_;
  heap::Matcher matcher_;
  std::uint64_t next_liveness_check_ = 0;
  Descriptor stop_;

  std::mutex mutex_;
  std::vector<HeapQueries> inbox_;
  perfdata::HeapNotes outbox_;

  std::future<void> running_;
};

}  // namespace memprof::capture
