#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "collecting/contexts.h"
#include "judging/screening.h"

// Which kind of sharing a contended line has. screening.h has the method.
namespace memprof::c2c {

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

// One sentence. The line lacks only this. The judgement may say more than the line's verdict does.
std::string advise(const SharedLine& line, const Judgement& judgement, std::uint32_t line_size);

// All that there is to say of a line. Its samples have their contexts and widths, and are
// reordered.
SharedLine describe_line(const GatheredLine& gathered, const Screening& screening,
                         const SampleSums& sums, const RunSummary& summary,
                         const ContextTable& contexts, const access::NamePool& names);

}  // namespace memprof::c2c
