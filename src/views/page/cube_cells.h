#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "memprof/base/memo.h"
#include "memprof/table/cube.h"

namespace memprof::views {

using CubePlaces = std::array<std::uint32_t, table::kCubeKeys>;

// A list of cells while it is summed.
class CubeCells {
 public:
  static constexpr unsigned kPlaceBits = 10;

  void add(const CubePlaces& places, std::uint32_t item, const table::CubeSums& sums);
  std::span<const table::CubeCell> cells() const { return cells_; }

  // The same sums, with each place after `last` as the key's "other". If there are `new_items`,
  // each item becomes its entry there.
  CubeCells folded(std::uint32_t last, std::span<const std::uint32_t> new_items = {}) const;
  // In an order that does not depend on that of adding.
  std::vector<table::CubeCell> sorted() const;

 private:
  std::vector<table::CubeCell> cells_;
  Memo<std::uint32_t> indices_;
};

}  // namespace memprof::views
