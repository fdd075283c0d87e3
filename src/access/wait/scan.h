#pragma once

#include <cstdint>

#include "memprof/perfdata/probe_notes.h"
#include "memprof/perfdata/stall_notes.h"

namespace memprof::access {

inline constexpr std::size_t kLineOffsets = 64;

// The cycles between a scan's lines, if they have this latency. Zero is an unknown one.
float scanned_line_cycles(float latency, const perfdata::LevelTimes& machine);

// In clock ticks. Zero if it is not known.
float work_cycles_of(const abi::ScanDetail& detail);

// What each line of a scan costs, in clock ticks. The lines arrive while the thread works on
// earlier ones, so it waits only as far as they are the slower.
struct Scan {
  float line_cycles = 0;       // if the loop did nothing else; zero if this is no scan
  float slow_line_cycles = 0;  // the same, if few of them can be on their way at once
  float work_cycles = 0;       // if every access hit
  // What a rehearsal took for a line, and for a hit. If there was one, those above count for
  // nothing.
  float rehearsed_line_cycles = 0;
  float rehearsed_hit_cycles = 0;
  std::uint32_t step = 0;
  std::uint16_t code_before = 0;  // as in abi::ScanDetail
  std::uint16_t code_after = 0;
  bool stores = false;

  static Scan of(const perfdata::StallEvidence& evidence, const perfdata::LevelTimes& machine);

  bool was_rehearsed() const { return rehearsed_line_cycles != 0; }
  bool has_loop() const { return code_before != 0 || code_after != 0; }
  // Between these lies the share of its loop's time that is wait.
  float least_wait() const;
  float most_wait() const;
};

}  // namespace memprof::access
