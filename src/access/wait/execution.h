#pragma once

#include <cstdint>
#include <span>

#include "memprof/access/access.h"
#include "memprof/access/event_traits.h"
#include "memprof/perfdata/stall_notes.h"
#include "wait/running_threads.h"
#include "wait/scan.h"

namespace memprof::access {

// Executions of an instruction that were observed, and the cycles for which they hold up the core.
struct Execution {
  std::uint64_t rank = 0;  // a hash: where there are too many, the lowest are kept
  std::uint64_t clock = 0;
  std::uint64_t ip = 0;  // of the access, which for a queued store is not the one that waits
  std::uint64_t address = 0;
  std::uint64_t data_src = 0;
  // If there are any, it waits for its line only while one of these runs.
  ThreadSet rivals = 0;
  std::uint32_t tid = 0;
  std::uint32_t count = 1;
  float hit_cycles = 0;   // what they would cost in L1, which is no wait
  float line_cycles = 0;  // beyond that, to fetch the line
  float walk_cycles = 0;  // and to fill the TLB
  // Of a scattered store or an atomic in a tight loop: that loop's work for each. Otherwise zero.
  float work_cycles = 0;
  Scan scan;
  Cause cause = Cause::kNone;  // of line_cycles
  bool is_next_of_chase = false;

  float wait_cycles() const { return line_cycles + walk_cycles; }
  float cycles() const { return hit_cycles + wait_cycles(); }
  // Its cycles are those of the line, then those of the walk, and then those of a hit.
  Cause cause_at(float cycle) const {
    return cycle < line_cycles ? cause : cycle < wait_cycles() ? Cause::kTlb : Cause::kNone;
  }
};

// About what an atomic takes on Zen 1. It stands in where the machine's own time is not known.
inline constexpr float kUsualLockedHitCycles = 20;

// Whether it is a store that another instruction waits behind.
bool is_queued(const perfdata::StallEvidence& evidence);

Execution execution_of(const perfdata::StallEvidence& evidence,
                       const perfdata::LevelTimes& machine);
Execution execution_of(const Access& sample, const EventTraits& event);

// From those of its `scan`.
void set_scan_costs(Execution& execution);

// `executions` are all those of one instruction, by clock.
void hide_stores_behind_work(std::span<Execution> executions);

bool is_locked(const Execution& execution);

// What bursts saw of a line at one time.
struct Contention {
  std::uint64_t clock = 0;
  std::uint64_t data_src = 0;
  float latency = 0;
  unsigned threads = 0;  // that use it at once
};

// Gives an execution the cause and the cost of finding its line in another core.
void make_contended(Execution& execution, const Contention& contention, float locked_hit_cycles);

}  // namespace memprof::access
