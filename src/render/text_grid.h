#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/table/table.h"

namespace memprof::render {

// Rows of text in aligned columns.
class TextGrid {
 public:
  explicit TextGrid(std::span<const table::Column> columns, std::size_t gap = 2);

  void add(const table::Row& row);
  // Narrows the columns to `width` in all, as far as their Fit allows. With no width, nothing is
  // shortened, but a very long name no longer pads the others. Call it after the last add.
  void fit(std::optional<std::size_t> width);

  // These append whole lines: more than one where prose wraps.
  void append_heading(std::string& out, std::string_view margin) const;
  void append_row(std::string& out, std::string_view margin, std::size_t row) const;

 private:
  struct Slot {
    const table::Column* column;
    std::size_t cell;  // its index in a Row
    std::size_t width;
    std::size_t needed = 0;  // for its names, less only their template and function arguments
    std::size_t least = 0;   // that, if there is room for every column's
    // The texts of all rows, end to end, since there may be millions.
    std::string texts;
    std::vector<std::size_t> starts{0};

    std::size_t width_under(std::size_t cap) const;
    // A symbol gives up whole parts, so it may end well short of the width.
    std::size_t widest_shortened() const;
    std::string_view text(std::size_t row) const {
      return std::string_view(texts).substr(starts[row], starts[row + 1] - starts[row]);
    }
  };

  // The total if no column that can shrink were wider than `cap`.
  std::size_t total_width(std::size_t cap) const;
  void measure_needs(std::size_t width, std::size_t rows);  // of that many from the top
  std::size_t needed_width() const;
  void drop_optional_columns(std::size_t width);
  template <typename TextOf>
  void append_line(std::string& out, std::string_view margin, TextOf text_of) const;

  std::vector<Slot> slots_;
  std::size_t gap_;
  bool shortens_ = false;
};

}  // namespace memprof::render
