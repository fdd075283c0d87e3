#include "page/cube_cells.h"

#include <algorithm>
#include <tuple>

#include "memprof/base/invariant.h"

namespace memprof::views {

void CubeCells::add(const CubePlaces& places, std::uint32_t item, const table::CubeSums& sums) {
  std::uint64_t key = item;
  for (const std::uint32_t place : places) {
    invariant(place >> kPlaceBits == 0);
    key = key << kPlaceBits | place;
  }
  const std::uint32_t index = indices_.get(key, [&] {
    cells_.push_back({places, item});
    return static_cast<std::uint32_t>(cells_.size() - 1);
  });
  table::CubeSums& into = cells_[index].sums;
  into.amount += sums.amount;
  into.samples += sums.samples;
  into.events += sums.events;
  into.most_events = std::max(into.most_events, sums.most_events);
  into.latencies += sums.latencies;
  into.cpu_ns += sums.cpu_ns;
  into.causes.resize(std::max(into.causes.size(), sums.causes.size()));
  std::ranges::transform(sums.causes, into.causes, into.causes.begin(), std::plus());
}

CubeCells CubeCells::folded(std::uint32_t last, std::span<const std::uint32_t> new_items) const {
  CubeCells result;
  for (const table::CubeCell& cell : cells_) {
    CubePlaces places = cell.values;
    std::ranges::replace_if(places, [&](std::uint32_t place) { return place > last; }, 0U);
    result.add(places, new_items.empty() ? cell.item : new_items[cell.item], cell.sums);
  }
  return result;
}

std::vector<table::CubeCell> CubeCells::sorted() const {
  std::vector<table::CubeCell> cells = cells_;
  std::ranges::sort(cells, {},
                    [](const table::CubeCell& cell) { return std::tie(cell.item, cell.values); });
  return cells;
}

}  // namespace memprof::views
