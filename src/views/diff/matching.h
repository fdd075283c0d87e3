#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cost.h"

namespace memprof::diff {

// One thing in both recordings. It is null in one that never sampled it.
struct Match {
  const RowCost* before = nullptr;
  const RowCost* after = nullptr;
  Difference change;

  const RowCost& either() const { return after != nullptr ? *after : *before; }
  // These are empty where the pointer is null.
  const RowCost& old_cost() const;
  const RowCost& new_cost() const;
};

std::string cell_text(const table::Cell& cell);
// "walk, RAM hit"
std::string name_text(const RowCost& cost);

// Equal for the rows of one thing. A name and a hint of the same text are different things.
using RowIdentity = std::pair<std::vector<std::string>, std::vector<std::size_t>>;
RowIdentity identity_of(const RowCost& cost);

// Pairs costs by name, largest change first. `names_object` says of each cell of a name whether it
// is an object's. Two costs are also paired if they differ only in those cells' sizes and line
// numbers, as after an edit, and no other could be meant.
std::vector<Match> match(std::span<const RowCost> before, std::span<const RowCost> after,
                         const NoiseBound& noise, const std::vector<bool>& names_object);

}  // namespace memprof::diff
