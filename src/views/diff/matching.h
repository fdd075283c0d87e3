#pragma once

#include <span>
#include <string>
#include <vector>

#include "cost.h"

namespace memprof::diff {

// One thing in both recordings. It is null in one that never sampled it.
struct Match {
  const Cost* before = nullptr;
  const Cost* after = nullptr;
  Change change;

  const Cost& either() const { return after != nullptr ? *after : *before; }
  // These are empty where the pointer is null.
  const Cost& old_cost() const;
  const Cost& new_cost() const;
};

std::string cell_text(const table::Cell& cell);
// "walk, RAM hit"
std::string name_text(const Cost& cost);

// Pairs costs by name, largest change first. `names_object` says of each cell of a name whether it
// is an object's. Two costs are also paired if they differ only in those cells' sizes and line
// numbers, as after an edit, and no other could be meant.
std::vector<Match> match(std::span<const Cost> before, std::span<const Cost> after,
                         const NoiseBound& noise, const std::vector<bool>& names_object);

}  // namespace memprof::diff
