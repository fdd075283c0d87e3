#pragma once

#include <optional>

#include "census.h"
#include "handovers.h"

namespace memprof::c2c {

// Whether a line is contended and when. That takes neither names nor widths.
struct Screening {
  Doubt doubt = Doubt::kNone;
  HandoverRule rule;  // that gave the episodes
  std::uint64_t handovers = 0;
  Episodes episodes;
};

// Nothing for a line that one thread has to itself.
std::optional<Screening> screen_line(Touches touches, const Census& census);

}  // namespace memprof::c2c
