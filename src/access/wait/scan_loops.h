#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "wait/draws.h"
#include "wait/evidence_set.h"

namespace memprof::access {

// Of a loop's ticks while it scans, leaving out those that wait for something else.
struct LoopTally {
  std::uint64_t ticks = 0;
  std::uint64_t stalled = 0;  // that their own instructions' executions call wait

  void add(const LoopTally& other) {
    ticks += other.ticks;
    stalled += other.stalled;
  }
};

// Holds the wait of each loop that scans to what its lines and its work allow.
//
// Where a tick falls in such a loop misleads both ways. Arithmetic on a memory operand gets the
// ticks of a loop that never waits. And a loop that does wait has ticks elsewhere: on the work that
// needs the late line, or wherever the queue of stores fills. The costs of a Scan give the wait
// directly, but only roughly. So the ticks are believed within the range that those costs leave.
class ScanLoops {
 public:
  // A loop, as one burst saw it scan.
  struct Sighting {
    std::size_t tally = 0;
    std::span<const Execution> scans;
    float least_wait = 0;
    float most_wait = 0;
    bool stores = false;
  };

  // `executions` are all those of one instruction.
  void add_instruction(const CodeKey& key, std::span<const Execution> executions);
  void finish_instructions();
  std::size_t tally_count() const { return loops_.size() * kTalliesOfLoop; }

  // By the burst nearest to `clock`. None if the tick is in no such loop, or it did not scan then.
  std::optional<Sighting> find(const CodeKey& tick, std::uint64_t clock) const;

  void settle(std::span<const LoopTally> tallies);
  // Whether the tick waits, given whether its instruction's executions said so.
  bool waits(const Sighting& sighting, bool is_stalled, Draws& draws) const;

 private:
  // A loop may scan a cached array and then one in RAM, so times that differ so are counted apart.
  static constexpr std::size_t kTalliesOfLoop = 3;

  struct Loop {
    CodeKey first;
    std::uint64_t last_ip = 0;
    std::vector<Execution> executions;  // of its scanning instructions, by clock
  };

  std::vector<Loop> loops_;            // ascending and apart, once finished
  std::vector<float> stalled_shares_;  // for each tally
};

}  // namespace memprof::access
