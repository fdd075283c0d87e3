#pragma once

#include <memory>
#include <vector>

#include "memprof/table/table.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// The contended lines for programs.

// A table for each line: its fields describe the line, and its rows are the offsets.
std::vector<table::Table> nested_tables(const std::shared_ptr<const Contention>& contention);
// A row for each offset of each line.
table::Table flat_table(std::shared_ptr<const Contention> contention);
// HITM and peer counts, each unknown where the hardware gives none.
std::vector<table::Field> snoop_fields(const SnoopCounts& snoops, const Contention& contention);

table::Cell name_cell(const access::Name& name);

}  // namespace memprof::c2c
