#include "page/address_grid.h"

#include <algorithm>
#include <utility>

namespace memprof::views {
namespace {

constexpr std::uint64_t kNarrowestRowBytes = 8;

}  // namespace

AddressGrid::AddressGrid(std::size_t most_rows, std::size_t columns)
    : most_rows_(most_rows),
      columns_(columns),
      row_mask_(most_rows > 1 ? -kNarrowestRowBytes : 0) {}

inline AddressGrid::Row& AddressGrid::row_at(std::uint64_t address) {
  return rows_[places_.get(address & row_mask_, [&] {
    rows_.push_back({address & row_mask_, std::vector<Sums>(columns_)});
    return static_cast<std::uint32_t>(rows_.size() - 1);
  })];
}

void AddressGrid::add(std::uint64_t address, std::size_t column, const query::Cost& cost) {
  Sums& cell = row_at(address).cells[column];
  cell.samples += cost.samples;
  cell.amount += cost.amount;
  widen_rows();
}

void AddressGrid::merge(const AddressGrid& other) {
  row_mask_ &= other.row_mask_;
  regroup_rows();
  add_rows(other.rows_);
  widen_rows();
}

void AddressGrid::add_rows(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    std::vector<Sums>& into = row_at(row.start).cells;
    for (std::size_t column = 0; column < columns_; ++column) {
      into[column].samples += row.cells[column].samples;
      into[column].amount += row.cells[column].amount;
    }
  }
}

void AddressGrid::regroup_rows() {
  places_ = {};
  add_rows(std::exchange(rows_, {}));
}

void AddressGrid::widen_rows() {
  while (rows_.size() > most_rows_) {
    row_mask_ <<= 1;
    regroup_rows();
  }
}

table::HeatMap::Band AddressGrid::band(bool with_amounts) const {
  table::HeatMap::Band band{.row_bytes = -row_mask_};
  std::vector<Row> rows = rows_;
  std::ranges::sort(rows, {}, &Row::start);
  for (const Row& row : rows) {
    band.row_starts.push_back(row.start);
    for (const Sums& cell : row.cells) {
      band.cells.samples.push_back(cell.samples);
      if (with_amounts) {
        band.cells.weights.push_back(cell.amount);
      }
    }
  }
  return band;
}

}  // namespace memprof::views
