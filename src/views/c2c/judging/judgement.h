#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "collecting/contexts.h"
#include "collecting/run_summary.h"
#include "judging/handovers.h"

// Which kind of sharing a contended line has.
namespace memprof::c2c {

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

// An offset at which accesses start, and all that is done to that byte.
struct ByteUse {
  std::uint32_t offset = 0;
  std::uint32_t width = 1;  // of the widest access that starts here
  std::uint64_t bursts = 0;
  std::uint64_t write_bursts = 0;
  std::uint64_t rival_write_bursts = 0;  // by other threads than the owner, while it is there
  std::uint64_t handovers = 0;
  std::uint32_t owner = 0;  // the thread with the most bursts
  std::size_t users = 0;
  std::set<std::uint32_t> writers;
  OffsetRole role = OffsetRole::kReadOnly;
  bool is_bystander = false;
  bool may_be_bystander = false;  // it looks like one, in too few samples
};

struct Judgement {
  Sharing verdict = Sharing::kUnknown;
  std::vector<ByteUse> uses;  // by offset
};

// `samples` are those of the episodes' cores, with their widths. `lock_offsets` are those that a
// thread library's code touches.
Judgement judge_line(LineSamples samples, const Activity& activity, const HandoverRule& rule,
                     const std::set<std::uint32_t>& lock_offsets);

// Gives a line its advice and remedies, and its offsets their elements. It lacks only those. The
// judgement may say more than the line's verdict does.
void advise(SharedLine& line, const Judgement& judgement, std::uint32_t line_size);

bool is_used_by_thread_library(const Offset& offset);

// All that there is to say of a line. Its samples have their contexts and widths, and are
// reordered.
SharedLine describe_line(const GatheredLine& gathered, const Screening& screening,
                         const SampleSums& sums, const RunSummary& summary,
                         const ContextTable& contexts, const access::NamePool& names,
                         CodeKeys keys);

}  // namespace memprof::c2c
