#pragma once

#include <cstdint>
#include <span>

#include "runahead/machine.h"
#include "runahead/runahead.h"
#include "runahead/streams.h"

namespace memprof::runahead {

// Picks one access at random from every two that a burst makes, times it if it is a load, and
// gives it its label. It starts as zeros.
class Sampler {
 public:
  // The burst starts in its warm-up, where picks get an address and no time.
  void begin(const Environment& environment, Machine& machine, std::uint64_t now_ticks);
  Observer observer();
  void start_timing();
  bool is_full() const { return is_timing_ && timed_count_ == kMaxAccesses; }

  // The timed picks, or the warm-up's if there are none.
  std::span<const Access> finish();
  bool has_timed_picks() const { return timed_count_ > 0; }
  std::uint32_t watched_stores() const { return watched_stores_; }

  // A number below `limit`.
  std::uint32_t random(std::uint32_t limit);

 private:
  // What was known of a timed load when it was picked.
  struct Evidence {
    Streams::Run run;
    bool was_prefetched;
    bool was_loaded;
  };
  static constexpr unsigned kLines = 512;

  void see(Touch touch, std::uint64_t ip, std::uint64_t address, bool is_locked);
  bool is_picked();
  void keep_untimed(const Access& access);
  void keep_timed(Access access, const Evidence& evidence);
  void label(Access& access, const Evidence& evidence);
  bool is_contended(const Access& access);

  const Environment* environment_;
  Machine* machine_;
  std::uint64_t random_state_;
  std::uint64_t start_ticks_;
  std::uint64_t stack_pointer_;
  bool is_timing_;
  unsigned position_;  // In the current group of accesses.
  unsigned picked_position_;
  unsigned untimed_seen_;
  unsigned timed_count_;
  std::uint32_t watched_stores_;
  Access untimed_[kMaxAccesses];
  Access timed_[kMaxAccesses];
  Evidence evidence_[kMaxAccesses];
  std::uint64_t untimed_calls_[kMaxAccesses][CallStack::kMostCalls];
  std::uint64_t timed_calls_[kMaxAccesses][CallStack::kMostCalls];
  std::uint32_t lines_[kLines];  // The lines touched in this burst, and how. It is lossy.
  Streams streams_;
};

}  // namespace memprof::runahead
