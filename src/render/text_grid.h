#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "memprof/table/table.h"

namespace memprof::render {

// A value as people read it, safe for a terminal.
std::string cell_text(const table::Column& column, const table::Cell& cell);

// Rows of text in aligned columns.
class TextGrid {
 public:
  explicit TextGrid(std::span<const table::Column> columns);

  void add(const table::Row& row);
  // Narrows the columns to `width` in all, as far as their Fit allows. Call it after the last add.
  void fit(std::size_t width);

  std::string heading() const;
  // More than one line where prose wraps.
  std::vector<std::string> lines(std::size_t row) const;

 private:
  struct Slot {
    const table::Column* column;
    std::size_t cell;  // its index in a Row
    std::size_t width;
    std::vector<std::string> texts;  // by row
  };

  // The total if no column that can shrink were wider than `cap`.
  std::size_t total_width(std::size_t cap) const;
  std::string join(std::span<const std::string> texts) const;

  std::vector<Slot> slots_;
};

}  // namespace memprof::render
