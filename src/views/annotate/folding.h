#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memprof/views/annotate.h"

namespace memprof::views {

// Tells a function's hot lines and instructions from its cold ones.
class HeatTest {
 public:
  // However thinly the cost is spread, the hottest of `parts` is hot.
  HeatTest(const CodeCost& function, double least_percent, std::span<const CodeCost* const> parts);

  bool is_hot(const CodeCost& cost) const;

 private:
  double share_of(const CodeCost& cost) const;

  CodeCost function_;
  bool counts_samples_;
  double least_share_ = 0;
};

// These keep what is hot and a little on each side of it, and sum each stretch of the rest in one.

void fold_instructions(std::vector<AnnotatedInstruction>& instructions, const HeatTest& heat);

// `lines` are those of one file that have code, in order. The lines between them are added from
// `source`, which may be empty. With no `heat`, only a long stretch with no code is folded.
std::vector<AnnotatedLine> fold_lines(std::vector<AnnotatedLine> lines,
                                      std::span<const std::string> source, const HeatTest* heat);

}  // namespace memprof::views
