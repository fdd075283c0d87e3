#pragma once

#include <algorithm>
#include <cstdint>

#include "memprof/report/group_table.h"

namespace memprof::report {

// Zero if there is no whole.
inline double ratio_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// A part may matter by either share: scans and stores have many samples and no latency.
inline double larger_share(Totals part, Totals whole) {
  return std::max(ratio_of(part.samples, whole.samples), ratio_of(part.weight, whole.weight));
}

}  // namespace memprof::report
