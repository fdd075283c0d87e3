#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "memprof/base/memo.h"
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
  struct Sums {
    std::uint64_t samples = 0;
    std::uint64_t amount = 0;
  };
  struct Row {
    std::uint64_t start;  // its first address
    std::vector<Sums> cells;
  };

  Row& row_at(std::uint64_t address);
  void add_rows(const std::vector<Row>& rows);
  void regroup_rows();
  void widen_rows();

  std::size_t most_rows_;
  std::size_t columns_;
  std::uint64_t row_mask_;  // from an address to the first of its row
  std::vector<Row> rows_;
  Memo<std::uint32_t> places_;  // of the rows, by start
};

}  // namespace memprof::views
