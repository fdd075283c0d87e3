#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memprof/table/table.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// One line for people: verdict, evidence, who does what at each offset, and the advice.
table::Table line_for_people(std::size_t rank, const SharedLine& line,
                             const Contention& contention);
// "1.20 s of wait, 41.0% of CPU time", or with no ticks "41.0% of latency".
std::string cost_text(const SampleSums& sums, const Contention& contention);
// "12 HITM loads (9 local, 3 remote)", and the same of peer snoops. Empty if there are none.
std::string snoop_text(const SnoopCounts& snoops);

// The rest are for programs.

// A table for each line: its fields describe the line, and its rows are the offsets.
std::vector<table::Table> nested_tables(const std::shared_ptr<const Contention>& contention);
// A row for each offset of each line.
table::Table flat_table(std::shared_ptr<const Contention> contention);
// HITM and peer counts, each unknown where the hardware gives none.
std::vector<table::Field> snoop_fields(const SnoopCounts& snoops, const Contention& contention);

table::Cell name_cell(const access::Name& name);

}  // namespace memprof::c2c
