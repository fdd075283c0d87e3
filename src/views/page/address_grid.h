#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "memprof/query/cost.h"
#include "memprof/table/page.h"
#include "memprof/views/view.h"

namespace memprof::views {

// Sums costs by address and column. Its rows are aligned ranges of one size: the smallest power
// of two at which those that have samples are few enough. So the gaps of an address space cost
// nothing, and the result does not depend on the order of adding and merging.
class AddressGrid {
 public:
  // With one row, addresses are not told apart.
  AddressGrid(std::size_t most_rows, std::size_t columns);

  void add(std::uint64_t address, std::size_t column, const query::Cost& cost);
  void merge(const AddressGrid& other);

  // The object and its share are left to the caller.
  table::HeatMap::Band band(bool with_amounts) const;

 private:
  using Rows = std::map<std::uint64_t, std::vector<query::Cost>>;  // by first address

  void add_rows(const Rows& rows);
  void widen_rows();

  std::size_t most_rows_;
  std::size_t columns_;
  std::uint64_t row_mask_;  // from an address to the first of its row
  Rows rows_;
};

}  // namespace memprof::views
