#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "memprof/access/access.h"
#include "wait/execution.h"

// Bursts reach only a part of a large program, so many ticks fall on accesses that none of them
// saw. How much those wait follows from the accesses that just one burst saw: without that burst,
// they would be unseen too. That is Good and Turing's estimate of the species that a survey missed.
// docs/internals/wait.md has the method.
namespace memprof::access {

struct NotedBurst {
  std::uint64_t clock = 0;
  float wait_cycles = 0;  // of all its executions
};

// What became of the ticks of one stretch of a process's run.
struct StretchTally {
  std::uint64_t ticks = 0;
  std::uint64_t unseen_ns = 0;  // of those that have rare misses near them
  // Of ticks on an access that one burst saw.
  std::uint64_t rare_ns = 0;
  std::uint64_t rare_wait_ns = 0;
  // The wait at accesses that only the tick's own burst saw, and at all the other seen ones.
  std::uint64_t own_wait_ns = 0;
  std::uint64_t other_wait_ns = 0;

  void add(const StretchTally& other);
};

class UnseenAccesses {
 public:
  using Bursts = std::map<std::uint32_t, std::vector<NotedBurst>>;  // by pid

  // Contention is a matter of one line, and says nothing of any other access.
  static bool is_like_others(Cause cause) { return cause != Cause::kOtherCore; }
  // Takes an instruction's executions in order of time.
  static bool is_rare(std::span<const Execution> executions) {
    return executions.front().clock == executions.back().clock;
  }

  // It is made in this order. Each instruction is added, and then each tick is tallied.
  explicit UnseenAccesses(Bursts bursts);
  void add_instruction(std::uint32_t pid, std::span<const Execution> executions);
  void finish_instructions();
  std::size_t stretch_count() const { return stretches_.size(); }
  // `judged` is a tick after those `executions`, which are empty if it is unseen.
  void tally(const Access& judged, std::span<const Execution> executions,
             std::span<StretchTally> tallies) const;
  void settle(std::span<const StretchTally> tallies);

  // The misses that an unseen tick may be like: those of rare accesses at about its time. There are
  // none if its address is far from every miss, as one on the stack is.
  std::span<const Execution> rare_misses_near(const Access& tick) const;
  // The chance that such a tick waits.
  float wait_share(const Access& tick) const;

 private:
  struct Process {
    std::vector<NotedBurst> bursts;
    std::size_t first_stretch = 0;
    std::size_t stretch_count = 0;
    std::vector<Execution> rare_misses;  // by time
    std::vector<std::uint64_t> missed_addresses;

    std::size_t burst_at(std::uint64_t clock) const;
    std::size_t stretch_at(std::uint64_t clock) const;
  };

  struct Stretch {
    std::uint64_t bursts = 0;
    double wait_cycles = 0;
    double rare_wait_cycles = 0;
    float wait_share = 0;
  };

  std::map<std::uint32_t, Process> processes_;
  std::vector<Stretch> stretches_;
};

}  // namespace memprof::access
