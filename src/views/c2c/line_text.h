#pragma once

#include <cstddef>
#include <string>

#include "memprof/table/table.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// One line for people: verdict, evidence, who does what at each offset, and the advice.
table::Table line_for_people(std::size_t rank, const Line& line, const Contention& contention);

// "1.20 s of wait, 41.0% of CPU time", or with no ticks "41.0% of latency".
std::string cost_text(const Sums& sums, const Contention& contention);
// "12 HITM loads (9 local, 3 remote)", and the same of peer snoops. Empty if there are none.
std::string snoop_text(const SnoopCounts& snoops);

}  // namespace memprof::c2c
