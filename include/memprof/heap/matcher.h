#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "memprof/perfdata/heap_notes.h"

namespace memprof::heap {

class LiveHeaps;
struct LogRecord;

// A straight line from the log's stamps to the samples' nanoseconds. The default changes nothing.
struct LogClock {
  std::uint64_t stamp = 0;  // one point on it, near enough for a double to hold the distance
  std::uint64_t time = 0;
  double ns_per_count = 1;

  std::uint64_t to_time(std::uint64_t other_stamp) const {
    const auto counts = static_cast<std::int64_t>(other_stamp - stamp);
    if (ns_per_count == 1) {
      return time + static_cast<std::uint64_t>(counts);
    }
    constexpr double kFarthest = 1e18;
    const double distance = static_cast<double>(counts) * ns_per_count;
    return std::abs(distance) < kFarthest
               ? time + static_cast<std::uint64_t>(static_cast<std::int64_t>(distance))
               : 0;
  }
};

struct SampledAddress {
  std::uint32_t pid = 0;
  std::uint64_t address = 0;
  std::uint64_t time = 0;
};

struct MatcherOptions {
  // How far a sample's time may be from its access, by the log's clock.
  std::uint64_t uncertainty_ns = 0;
  // The log is held back this far behind the newest sample, for older ones that are yet to come,
  std::uint64_t lateness_ns = 0;
  // unless that takes more memory than this. A later sample can still find a long-lived object.
  std::size_t most_backlog_bytes = 64 << 20;
  // For notes that are not kept for ever. An object or a stack that no sample has hit for this long
  // is forgotten, by twice this long at the latest, and a later hit writes it anew.
  std::uint64_t forget_after_ns = perfdata::kForever;
};

// One pass over all the agents' rings.
struct LogPass {
  std::uint64_t began = 0;  // on the samples' clock
  std::uint64_t ended = 0;
  std::uint64_t dropped_records = 0;  // in all, as of its end
};

// Finds the allocation that each sampled address was in. Agents log allocations and releases to
// many rings, each in time order. This merges the rings and the samples into one order, and replays
// the log only up to each sample, so that the LiveHeaps then hold just what was alive at that
// moment.
class Matcher {
 public:
  explicit Matcher(const MatcherOptions& options);
  ~Matcher();

  void add_sample(const SampledAddress& sample);
  void end_program(std::uint32_t pid, std::uint64_t time);
  // What one ring held, as the agent wrote it. None of it was stamped after `now.time`.
  void add_records(std::size_t ring, std::vector<std::uint64_t> words, const LogClock& now);
  // A ring was overwritten, and its records are lost.
  void note_damage(std::size_t ring);
  // Matches some of what is known to be complete, and says whether there is more. It returns soon,
  // so that the rings do not fill meanwhile, unless the backlog is too large.
  bool end_pass(const LogPass& pass);
  // After the last pass: matches the rest.
  void finish();

  // What is new since the last call, with the summary so far.
  perfdata::HeapNotes take_notes();
  // Those with a program in the LiveHeaps, and no end of it still to come.
  std::vector<std::uint32_t> running_pids() const;

 private:
  struct Queue {
    std::deque<std::vector<std::uint64_t>> chunks;  // an empty one stands for damage
    std::size_t position = 0;                       // in the first
  };
  struct Interruption {
    std::uint32_t pid = 0;
    std::uint64_t distrust_through = 0;  // if not zero, it is a loss and not a program's end
  };

  void count(const LogRecord& record);
  // False if `most_records` were replayed first.
  bool advance_to(std::uint64_t time, std::uint64_t most_records = UINT64_MAX);
  bool replay_until(std::uint64_t time);
  std::uint64_t next_time(std::size_t ring);
  void replay_ring(std::size_t ring, std::uint64_t turn_ends, std::uint64_t next_look);
  std::uint64_t end_of_oldest_chunk() const;

  MatcherOptions options_;
  std::unique_ptr<LiveHeaps> heaps_;
  std::vector<Queue> queues_;
  std::vector<std::size_t> busy_rings_;
  std::size_t backlog_bytes_ = 0;
  std::vector<SampledAddress> samples_;  // a heap, with the oldest on top
  std::multimap<std::uint64_t, Interruption> interruptions_;
  std::uint64_t newest_sample_ = 0;
  std::uint64_t complete_until_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t records_left_ = 0;
  std::uint64_t dropped_by_agents_ = 0;
  std::uint64_t damaged_ = 0;
  std::uint64_t losses_seen_ = 0;
  std::uint64_t allocations_ = 0;
  std::uint64_t skipped_ = 0;
};

}  // namespace memprof::heap
