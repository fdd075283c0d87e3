#pragma once

#include <cstdint>
#include <span>

#include "memprof/runahead/runahead.h"
#include "runahead/interpreter/interpreter.h"
#include "runahead/measuring/scan_loops.h"
#include "runahead/measuring/timed_accesses.h"

namespace memprof::runahead {

// Finds out why the instructions on which ticks arrive are slow. It starts as zeros.
//
// Accesses picked at random would seldom include the one load in a thousand that stalls. So this
// looks at every access of a burst. It has each line timed that may miss, which is one that does
// not recur, and only counts the rest. A burst then gives its misses one by one, and for each
// instruction that missed or that ticks have followed, one entry for all its hits.
class StallFinder {
 public:
  struct Seen {
    std::uint64_t ip;
    bool is_store;
    bool is_locked;
    bool is_near_stack;
  };

  void begin(const Environment& environment, Interpreter& interpreter, TimedAccesses& timed);
  // Gives the access's time, if it was taken.
  TimedAccess* see(const Seen& seen, const TimedAccess& access);
  // The instruction that has just read a line writes it too.
  void see_write_back();
  // After each step.
  void note_step() {
    loops_.note_step(*interpreter_);
    if (unlanded_ != nullptr) {
      note_landing();
    }
  }
  bool is_full() const { return candidate_count_ == kMostCandidates || misses_ >= kMostMisses; }

  // After the times have been judged.
  std::span<Stall> finish(Disturbance disturbance, std::uint32_t random);

 private:
  static constexpr unsigned kSites = 1024;
  static constexpr unsigned kMostCandidates = ScanLoops::kMostLines;
  static constexpr unsigned kMostMisses = 16;

  // An instruction that accesses memory.
  struct Site {
    std::uint64_t ip;
    std::uint64_t hit_address;
    std::uint64_t landings[2];
    std::uint32_t hits;  // Since it was last reported.
    std::uint32_t burst;
    std::uint32_t work_of_repeats;
    std::uint16_t hits_in_burst;
    std::uint16_t lines_in_burst;  // That it was the first to touch.
    std::uint16_t last_instruction;
    std::uint16_t last_in_ram;  // The instruction at which it last went that far.
    // A bit for each of its latest recurring lines that were timed. A line counts once in a row,
    // since a tick evicts the same ones each time.
    std::uint16_t slow_recurring;
    std::uint16_t last_recurring_line;
    // Of its executions in this burst, those that came soon after the last, and those of them that
    // came after a mispredicted branch.
    std::uint16_t repeats;
    std::uint16_t restarts;
    std::uint16_t path_length;  // These two are the path's, when it last ran. They wrap round.
    std::uint8_t mispredictions;
    bool loads : 1;
    bool stores : 1;
    bool is_locked : 1;
    bool is_dependent : 1;
    bool is_near_stack : 1;
    bool is_ticked : 1;
    bool was_reported : 1;
    bool has_missed : 1;  // These two in this burst.
    bool is_scanning : 1;

    bool misses_as_a_rule() const;
  };

  struct Candidate {
    const TimedAccess* timed;
    std::uint64_t ip;
    std::uint16_t instruction;
    std::uint16_t interval;
    bool is_store;
    bool is_dependent;
  };

  Site& site_of(std::uint64_t ip);
  bool is_ticked(std::uint64_t landing) const;
  bool is_worth_timing(const Site& site, const TimedAccess& access);
  static void count_hit(Site& site, std::uint64_t address);
  void note_landing();

  Stall* report(const Site& site, std::uint64_t address, std::uint32_t executions);
  void report_candidate(const Candidate& candidate, Disturbance disturbance);
  std::uint32_t contended_cycles(const Site& site);
  void report_hits(Site& site);
  void describe_stores();
  void report_queued_stores();

  const Environment* environment_;
  Interpreter* interpreter_;
  TimedAccesses* timed_;
  ScanLoops loops_;
  Site* unlanded_;  // It has just run, and where it leads is still to be seen.
  bool awaits_branch_;
  std::uint32_t burst_;
  std::uint32_t random_;
  unsigned misses_;
  unsigned stores_;
  unsigned recurring_timed_;
  unsigned candidate_count_;
  unsigned site_count_;
  unsigned stall_count_;
  Candidate candidates_[kMostCandidates];
  std::uint16_t sites_in_burst_[kSites];
  Site sites_[kSites];
  Stall stalls_[kMaxStalls];
};

}  // namespace memprof::runahead
