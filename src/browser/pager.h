#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "content.h"
#include "memprof/render/render.h"
#include "terminal.h"

namespace memprof::browser {

// Some content as lines, the part of them that is in view, and the row that the cursor is on.
class Pager {
 public:
  // If the user has moved the cursor, it stays on the same thing.
  void show(Content content);
  void resize(ScreenSize size);

  // Null if there are no rows.
  const RowFacts* selected() const { return cursor_ ? facts_of(lines_[*cursor_]) : nullptr; }
  // False if it is no key that moves.
  bool move(char32_t key);
  // The row with the most cost, or with a `step` of 1 or -1 the next in that order.
  void go_to_hot_row(int step);
  // From the line after the cursor, round to itself. Names count whole, and case does not.
  bool find(std::string_view text);

  // Exactly as many lines as the size has.
  std::vector<ScreenLine> draw(std::string_view found_text) const;
  // "21-40 of 135"; empty if all is in view.
  std::string position() const;

 private:
  struct Line {
    std::string text;
    render::TextLine::Role role;
    std::size_t table;
    std::size_t row;
  };

  void lay_out();
  const RowFacts* facts_of(const Line& line) const;
  std::size_t last_top() const;
  std::optional<std::size_t> row_from(std::size_t line, bool downwards) const;
  // The lines above the table that `line` is in which stay in view while it scrolls.
  std::span<const Line> pinned_over(std::size_t line) const;
  std::span<const Line> pinned() const;
  void step(bool downwards);
  void scroll_to(std::size_t top, bool downwards);
  void select(std::size_t line);

  Content content_;
  ScreenSize size_;
  std::vector<Line> lines_;
  std::size_t top_ = 0;
  // The columns that are out of view on the left. The text is laid out so much wider.
  std::size_t left_ = 0;
  std::optional<std::size_t> cursor_;  // the first line of a row
  std::optional<std::size_t> found_;   // the line of the last match, until the cursor moves
  bool was_moved_ = false;
};

}  // namespace memprof::browser
