#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "memprof/report/aggregate.h"
#include "memprof/report/report.h"

namespace memprof::report {

struct CallPath {
  std::array<access::NameId, kPathLength> functions;
  Totals totals;
};

// The known values that a key has in a table's rows, shown or not.
struct KeyValues {
  std::uint64_t any = 0;
  bool are_several = false;

  bool exist() const { return any != 0; }
  void add(std::uint64_t value) {
    are_several |= exist() && value != 0 && value != any;
    any = exist() ? any : value;
  }
};

// The rows of one table that are shown, heaviest first, and what they leave out.
struct Ranking {
  std::vector<std::uint32_t> rows;
  std::vector<std::vector<CallPath>> callers;  // for each of `rows`, heaviest first; or empty
  Totals all;
  Totals remainder;
  std::uint64_t rows_in_remainder = 0;
  std::vector<KeyValues> values;  // for each key
};

// The rows, of every table, whose keys have at least this share of the weight of table `judge`.
std::vector<std::uint32_t> rows_heavy_in(const Grouped& grouped, std::uint32_t judge,
                                         std::size_t tables, double least_share);

// One for each table. Ties are broken by the values of the keys, so the order is always the same.
// The `kept` rows are shown whatever the limits.
std::vector<Ranking> rank_rows(const Grouped& grouped, std::size_t tables, const RowLimits& limits,
                               std::span<const std::uint32_t> kept,
                               std::span<const std::uint32_t> name_ranks);

}  // namespace memprof::report
