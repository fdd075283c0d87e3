#pragma once

#include <span>
#include <string>
#include <vector>

#include "amounts.h"
#include "matching.h"
#include "memprof/table/table.h"

namespace memprof::diff {

// "1.25 s", "340 M cycles"
std::string amount_text(double amount, Unit unit);
// "better", "worse" or "within noise".
std::string verdict_text(Verdict verdict);

struct TableStyle {
  Unit unit = Unit::kEvents;
  std::uint64_t old_total = 0;
  bool has_old_wait = false;
  bool has_new_wait = false;
  std::uint64_t most_rows = 0;
  double least_share = 0;  // of old_total, for the larger side of a row
  bool for_people = false;
};

// Null for a recording that has no wait.
table::Cell wait_cell(const Cost& cost, bool has_wait);

// `names` has a column for each cell of a name. Rows past the limits are summed in the last.
table::Table change_table(std::span<const Match> matches, std::vector<table::Column> names,
                          const TableStyle& style, const NoiseBound& noise, bool with_sharing);

}  // namespace memprof::diff
