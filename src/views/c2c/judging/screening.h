#pragma once

#include "collecting/run_summary.h"
#include "judging/handovers.h"

// A line is judged in two steps.
//
// Screening says whether it is contended and when, from its samples in time order. A handover is a
// sample that follows another thread's, where one of the two writes, both threads were running, and
// the bytes were not freed between them. Enough handovers make the line contended, and the times in
// which they keep coming are its episodes. That takes no names, so every line is screened.
//
// The verdict (judgement.h) is only for the lines that are shown. It counts the handovers again for
// each offset, among the accesses that cover that byte. If hardly any are on the same bytes, the
// sharing is false. Otherwise it is true, or mixed if another offset would gain from moving away.
namespace memprof::c2c {

struct Screening {
  Doubt doubt = Doubt::kNone;
  HandoverRule rule;  // that gave the episodes
  std::uint64_t handovers = 0;
  Episodes episodes;
};

// Each worker needs its own.
class Screener {
 public:
  explicit Screener(const RunSummary& summary) : summary_(summary) {}

  // Null for a line that one thread has to itself. It is valid until the next call.
  const Screening* screen(LineSamples samples);

 private:
  void screen_by_seen_writes(LineSamples samples, std::uint64_t snoops, bool has_rival_writer);
  std::uint64_t find_episodes(LineSamples samples, Doubt doubt, const HandoverRule& rule);
  void take_all_times(LineSamples samples, Doubt doubt);

  const RunSummary& summary_;
  EpisodeFinder finder_;
  Screening screening_;
};

}  // namespace memprof::c2c
