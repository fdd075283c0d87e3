#pragma once

#include <span>
#include <string>
#include <vector>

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
  Uncertainty uncertainty;
  std::uint64_t most_rows = 0;
  double least_share = 0;  // of old_total, for the larger side of a row
  bool for_people = false;
};

// `names` has a column for each cell of a name. Rows past the limits are summed in the last.
table::Table change_table(std::span<const Match> matches, std::vector<table::Column> names,
                          const TableStyle& style, bool with_sharing);

}  // namespace memprof::diff
