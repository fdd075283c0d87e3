#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "handovers.h"

namespace memprof::c2c {

// An offset at which accesses start, and all that is done to that byte.
struct Piece {
  std::uint32_t offset = 0;
  std::uint32_t width = 1;  // of the widest access that starts here
  std::uint64_t bursts = 0;
  std::uint64_t write_bursts = 0;
  std::uint64_t rival_write_bursts = 0;  // by other threads than the owner, while it is there
  std::uint64_t handovers = 0;
  std::uint32_t owner = 0;  // the thread with the most bursts
  std::size_t users = 0;
  std::set<std::uint32_t> writers;
  Role role = Role::kReadOnly;
  bool is_bystander = false;
  bool may_be_bystander = false;  // it looks like one, in too few samples
};

struct Judgement {
  Verdict verdict = Verdict::kUnknown;
  std::vector<Piece> pieces;  // by offset
};

// `touches` are those of the episodes' cores, with their widths. `lock_offsets` are those that a
// thread library's code touches.
Judgement judge_line(Touches touches, const Activity& activity, const HandoverRule& rule,
                     const std::set<std::uint32_t>& lock_offsets);

}  // namespace memprof::c2c
