#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "sites.h"
#include "touch.h"

namespace memprof::c2c {

// Which touches to gather.
struct Gathering {
  std::uint32_t line_size;
  std::vector<std::uint64_t> bin_sizes;  // of the lines that are wanted
  // With these, only `lines` are wanted, which ascend, and their touches get sites and widths.
  Sites* sites = nullptr;
  std::vector<LineId> lines;
  std::uint64_t touches_in_memory;
};

// It may reorder the touches. It is called from every worker at once.
using OnLine = std::function<void(unsigned worker, LineTouches touches)>;

// Gives the touches of each line that has any evidence. It reads the samples again for each share
// that fits in memory. Throws Error.
void for_each_line(query::Query& query, Gathering gathering, OnLine on_line,
                   std::function<void()> then);

}  // namespace memprof::c2c
