#pragma once

#include <span>
#include <string>
#include <vector>

#include "amounts.h"
#include "matching.h"

namespace memprof::diff {

struct TableStyle {
  CostUnit unit = CostUnit::kEvents;
  std::uint64_t old_total = 0;
  bool has_old_wait = false;
  bool has_new_wait = false;
};

// "1.25 s", "340 M"
std::string amount_text(double amount, CostUnit unit);
// "better", "worse" or "within noise".
std::string verdict_text(Trend verdict);
// Null for a recording that has no wait.
table::Cell wait_cell(const RowCost& cost, bool has_wait);

// `names` has a column for each cell of a name. Rows past the limits are summed in the last.
table::Table change_table(std::span<const Match> matches, std::vector<table::Column> names,
                          const TableStyle& style, const Options& options, const NoiseBound& noise,
                          bool with_sharing);

}  // namespace memprof::diff
