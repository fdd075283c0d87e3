#include "page/address_grid.h"

#include <utility>

namespace memprof::views {
namespace {

constexpr std::uint64_t kNarrowestRowBytes = 8;

}  // namespace

AddressGrid::AddressGrid(std::size_t most_rows, std::size_t columns)
    : most_rows_(most_rows),
      columns_(columns),
      row_mask_(most_rows > 1 ? -kNarrowestRowBytes : 0) {}

void AddressGrid::add(std::uint64_t address, std::size_t column, const query::Cost& cost) {
  rows_.try_emplace(address & row_mask_, columns_).first->second[column].add(cost);
  widen_rows();
}

void AddressGrid::merge(const AddressGrid& other) {
  row_mask_ &= other.row_mask_;
  add_rows(std::exchange(rows_, {}));
  add_rows(other.rows_);
  widen_rows();
}

void AddressGrid::add_rows(const Rows& rows) {
  for (const auto& [start, cells] : rows) {
    std::vector<query::Cost>& into = rows_.try_emplace(start & row_mask_, columns_).first->second;
    for (std::size_t column = 0; column < columns_; ++column) {
      into[column].add(cells[column]);
    }
  }
}

void AddressGrid::widen_rows() {
  while (rows_.size() > most_rows_) {
    row_mask_ <<= 1;
    add_rows(std::exchange(rows_, {}));
  }
}

table::HeatMap::Band AddressGrid::band(bool with_amounts) const {
  table::HeatMap::Band band{.row_bytes = -row_mask_};
  for (const auto& [start, cells] : rows_) {
    band.row_starts.push_back(start);
    for (const query::Cost& cell : cells) {
      band.cells.samples.push_back(cell.samples);
      if (with_amounts) {
        band.cells.weights.push_back(cell.amount);
      }
    }
  }
  return band;
}

}  // namespace memprof::views
