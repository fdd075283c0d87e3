#pragma once

#include <cstdint>

#include "memprof/runahead/runahead.h"
#include "runahead/interpreter/interpreter.h"
#include "runahead/measuring/line_history.h"
#include "runahead/measuring/line_log.h"
#include "runahead/measuring/stall_finder.h"
#include "runahead/measuring/streams.h"
#include "runahead/measuring/timed_accesses.h"

namespace memprof::runahead {

// Watches a burst's accesses. It picks one at random from every two as a sample, and shows them all
// to the StallFinder and the LineLog. It starts as zeros.
class Sampler {
 public:
  // The burst starts in its warm-up, where picks get an address and no time.
  void begin(const Environment& environment, Interpreter& interpreter, std::uint64_t now_cycles,
             bool was_preempted);
  Observer observer();
  void note_step() { stalls_.note_step(); }
  Disturbance disturbance() const { return timed_.disturbance(); }

  void start_timing();
  bool has_all_picks() const { return is_timing_ && pick_count_ == kMaxAccesses; }
  // From here on, only stalls are looked for.
  void stop_picking() { is_picking_ = false; }
  bool has_all_stalls() const { return stalls_.is_full(); }

  // Fills in the accesses, which are the warm-up's if none was picked later, the stalls, the
  // lines, and whether the times could be trusted.
  void finish(Disturbance disturbance, Burst& burst);
  std::uint32_t watched_stores() const { return watched_stores_; }

  // A number below `limit`.
  std::uint32_t random(std::uint32_t limit);

 private:
  void see(AccessKind kind, std::uint64_t ip, std::uint64_t address, bool is_locked);
  bool is_picked(bool is_store);
  void keep_untimed(const PickedAccess& access);
  void keep_timed(const PickedAccess& access, const TimedAccess* timed);

  const Environment* environment_;
  Interpreter* interpreter_;
  std::uint64_t random_state_;
  std::uint64_t stack_pointer_;
  SharingLog sharing_;
  bool is_timing_;
  bool is_picking_;
  bool is_chasing_;    // A line has missed whose address came from another new one.
  unsigned position_;  // In the current group of accesses.
  unsigned picked_position_;
  unsigned untimed_seen_;
  unsigned pick_count_;
  std::uint32_t watched_stores_;
  std::uint32_t last_load_instruction_;
  std::uint64_t last_load_address_;
  PickedAccess untimed_[kMaxAccesses];
  PickedAccess picks_[kMaxAccesses];
  const TimedAccess* times_of_picks_[kMaxAccesses];
  std::uint64_t untimed_calls_[kMaxAccesses][ShadowStack::kMostCalls];
  std::uint64_t pick_calls_[kMaxAccesses][ShadowStack::kMostCalls];
  LineHistory lines_;
  LineLog log_;
  Streams streams_;
  TimedAccesses timed_;
  StallFinder stalls_;
};

}  // namespace memprof::runahead
