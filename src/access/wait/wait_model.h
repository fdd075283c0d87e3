#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/access/access.h"
#include "wait/draws.h"
#include "wait/evidence_set.h"
#include "wait/execution.h"
#include "wait/scan_loops.h"
#include "wait/unseen_accesses.h"

namespace memprof::access {

// Decides, for each tick, whether the thread was waiting for memory, and for what.
//
// An interrupt is taken when the oldest instruction retires, so ticks fall on instructions in
// proportion to the time for which they held up the core. That says how much, but not why: a
// division stalls too. Observed executions of the same instruction say why. Each tick draws one of
// the cycles that such executions cost, from those nearest to it in address, or else in time. If
// that is a cycle of a miss, the whole tick is wait, and takes the miss's cause and level, and its
// address if it has none. So a tick becomes an ordinary sample that any key can group, and all
// views add up alike. The draw is a hash of the tick, so every report of a file gives the same.
//
// Once it is settled it is immutable, so threads may share it.
class WaitModel {
 public:
  // `timed` is there if the levels come from timing loads just after a tick.
  WaitModel(EvidenceSet evidence, const std::optional<TimedMachine>& timed);

  // If not, every tick that may follow an access counts as wait.
  bool knows_levels() const { return knows_levels_; }
  // So does each such tick that the timer took for the probe, if there are many. A few would make a
  // bound of a wait that was all but measured, so they stay unjudged.
  bool bounds_timer_ticks() const { return bounds_timer_ticks_; }
  bool is_bound() const { return !knows_levels_ || bounds_timer_ticks_; }
  void judge(Access& tick) const;

  // If not, each tick must be tallied before any is judged. Each worker has its own tallies.
  bool is_settled() const { return is_settled_; }
  struct Tallies {
    std::vector<StretchTally> stretches;
    std::vector<LoopTally> loops;
  };
  Tallies empty_tallies() const {
    return {std::vector<StretchTally>(unseen_.stretch_count()),
            std::vector<LoopTally>(scan_loops_.tally_count())};
  }
  void tally(Access tick, Tallies& tallies) const;
  void settle(std::span<Tallies> tallies);

 private:
  // The part of a cache line in which a scan's ticks gather, as it waits to enter each new line.
  struct ScanPeak {
    std::uint8_t start = 0;
    std::uint8_t width = 0;  // zero if the instruction visits each line once
    float wait_share = 0;    // of the ticks there: the rest would fall there with no wait too
  };

  struct Instruction {
    std::vector<Execution> by_clock;
    std::vector<std::uint64_t> lines;  // of those, ascending
    std::vector<Execution> queued_behind;
    ScanPeak peak;
    float wait_cycles = 0;
    bool scans = false;  // in a loop that is known
  };

  static ScanPeak find_peak(const InstructionEvidence& evidence);
  const Instruction* instruction_of(const Access& tick) const;
  const Execution* judge_alone(Access& tick, const Instruction* instruction, Draws& draws) const;
  void judge_unseen(Access& tick, Draws& draws) const;
  std::optional<ScanLoops::Sighting> scan_loop_of(const Access& tick,
                                                  const Instruction* instruction,
                                                  const Execution* drawn) const;
  bool lacks_rival(const Access& tick, const Execution& execution) const;
  static Cause draw_cause(const Instruction& instruction, const Execution& execution,
                          const Access& tick, Draws& draws);
  static const Execution* draw_queued_store(const Instruction& instruction,
                                            std::span<const Execution> own, Draws& draws);

  std::map<CodeKey, Instruction> instructions_;
  std::unordered_map<CodeKey, const Instruction*, CodeKeyHash> by_landing_;
  RunningThreads running_;
  UnseenAccesses unseen_;
  ScanLoops scan_loops_;
  bool knows_levels_;
  bool bounds_timer_ticks_;
  bool has_landings_;
  bool is_timed_;
  bool is_settled_;
};

}  // namespace memprof::access
