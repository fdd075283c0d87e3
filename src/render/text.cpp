#include "memprof/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats.h"
#include "memprof/table/table.h"
#include "shorten.h"

namespace memprof::render {
namespace {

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
  // Where a row's code starts, if the last column has code.
  std::optional<std::size_t> code_start(std::size_t row) const;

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

using table::Fit;

// Prose wraps and code is cut, so optional columns stay while those keep this much room.
constexpr std::size_t kComfortableProse = 28;
constexpr std::size_t kComfortableCode = 52;
constexpr std::size_t kRowsKeptWhole = 20;
constexpr std::size_t kNarrowestName = 10;
constexpr std::size_t kWidestPadding = 80;

bool shrinks(Fit fit) {
  return fit == Fit::kSymbol || fit == Fit::kName || fit == Fit::kCode || fit == Fit::kProse;
}

std::vector<std::string> fitted(std::string_view text, Fit fit, std::size_t width) {
  if (!shrinks(fit) || display_width(text) <= width) {
    return {std::string(text)};
  }
  if (fit == Fit::kProse) {
    return wrap_words(text, width);
  }
  if (fit == Fit::kCode) {
    return {shorten_end(text, width)};
  }
  return {fit == Fit::kSymbol ? shorten_symbol(text, width) : shorten_middle(text, width)};
}

TextGrid::TextGrid(std::span<const table::Column> columns, std::size_t gap) : gap_(gap) {
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (!columns[index].title.empty()) {
      slots_.push_back({&columns[index], index, display_width(columns[index].title)});
    }
  }
}

void TextGrid::add(const table::Row& row) {
  std::string label = row.remainder_of != 0 ? remainder_label(row) : "";
  for (Slot& slot : slots_) {
    const table::Cell& cell = row.cells[slot.cell];
    const bool is_key = !is_numeric(*slot.column);
    const bool labels = row.remainder_of != 0 && std::holds_alternative<table::Unknown>(cell);
    const std::string text = !labels  ? readable_text(*slot.column, cell)
                             : is_key ? std::exchange(label, {})
                                      : std::string();
    slot.width = std::max(slot.width, display_width(text));
    slot.starts.push_back(slot.texts.append(text).size());
  }
}

std::size_t TextGrid::Slot::width_under(std::size_t cap) const {
  return shrinks(column->fit) ? std::min(width, std::max(cap, least)) : width;
}

std::size_t TextGrid::Slot::widest_shortened() const {
  std::size_t widest = std::min(width, display_width(column->title));
  for (std::size_t row = 0; row + 1 < starts.size() && widest < width; ++row) {
    widest = std::max(widest, display_width(shorten_symbol(text(row), width)));
  }
  return widest;
}

std::size_t TextGrid::total_width(std::size_t cap) const {
  std::size_t total = 0;
  for (const Slot& slot : slots_) {
    total += (total == 0 ? 0 : gap_) + slot.width_under(cap);
  }
  return total;
}

void TextGrid::measure_needs(std::size_t width, std::size_t rows) {
  for (Slot& slot : slots_) {
    const Fit fit = slot.column->fit;
    if (fit != Fit::kSymbol && fit != Fit::kName) {
      slot.needed = std::min(slot.width, fit == Fit::kProse  ? kComfortableProse
                                         : fit == Fit::kCode ? kComfortableCode
                                                             : SIZE_MAX);
      continue;
    }
    slot.needed = display_width(slot.column->title);
    for (std::size_t row = 0; row < rows && slot.needed <= width; ++row) {
      if (slot.text(row).size() > slot.needed) {
        const std::string_view text = slot.text(row);
        slot.needed = std::max(slot.needed, fit == Fit::kName ? display_width(text)
                                                              : display_width(brief_symbol(text)));
      }
    }
  }
}

std::size_t TextGrid::needed_width() const {
  std::size_t total = 0;
  for (const Slot& slot : slots_) {
    total += (total == 0 ? 0 : gap_) + slot.needed;
  }
  return total;
}

void TextGrid::drop_optional_columns(std::size_t width) {
  // Optional columns that share a JSON object go together: part of a split would mislead.
  const auto group = [](const Slot& slot) {
    return slot.column->key.substr(0, slot.column->key.find('.'));
  };
  const auto optional = [](const Slot& slot) { return slot.column->fit == Fit::kOptional; };
  while (needed_width() > width && std::ranges::any_of(slots_, optional)) {
    const auto last = std::ranges::min_element(slots_.rbegin(), slots_.rend(), {}, [&](auto& slot) {
      return std::pair(!optional(slot), slot.column->priority);
    });
    std::erase_if(slots_, [&, dropped = group(*last)](const Slot& slot) {
      return optional(slot) && group(slot) == dropped;
    });
  }
}

void TextGrid::fit(std::optional<std::size_t> width) {
  std::size_t cap = kWidestPadding;
  if (width) {
    std::size_t rows = slots_.empty() ? 0 : slots_.front().starts.size() - 1;
    measure_needs(*width, rows);
    drop_optional_columns(*width);
    // If some names must still be cut, those of the first rows are the last to be.
    while (needed_width() > *width && rows > 1) {
      rows = std::min(rows - 1, kRowsKeptWhole);
      measure_needs(*width, rows);
    }
    if (needed_width() <= *width) {
      for (Slot& slot : slots_) {
        slot.least = slot.needed;
      }
    }
    cap = std::max(*width, kNarrowestName);
    while (cap > kNarrowestName && total_width(cap) > *width) {
      --cap;
    }
  }
  shortens_ = width.has_value();
  for (Slot& slot : slots_) {
    const std::size_t whole = std::exchange(slot.width, slot.width_under(cap));
    if (shortens_ && slot.width < whole && slot.column->fit == Fit::kSymbol &&
        &slot != &slots_.back()) {
      slot.width = slot.widest_shortened();
    }
  }
}

template <typename TextOf>
void TextGrid::append_line(std::string& out, std::string_view margin, TextOf text_of) const {
  out += margin;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    const auto& text = text_of(index);
    const std::size_t padding = slot.width - std::min(slot.width, display_width(text));
    const bool right = is_numeric(*slot.column);
    out.append(right ? padding : 0, ' ').append(text).append((right ? 0 : padding) + gap_, ' ');
  }
  out.erase(out.find_last_not_of(' ') + 1);
  out += '\n';
}

void TextGrid::append_heading(std::string& out, std::string_view margin) const {
  append_line(out, margin, [&](std::size_t index) {
    return shorten_middle(slots_[index].column->title, slots_[index].width);
  });
}

void TextGrid::append_row(std::string& out, std::string_view margin, std::size_t row) const {
  if (!shortens_) {
    append_line(out, margin, [&](std::size_t index) { return slots_[index].text(row); });
    return;
  }
  std::vector<std::vector<std::string>> pieces;
  std::size_t lines = 0;
  for (const Slot& slot : slots_) {
    lines = std::max(
        lines, pieces.emplace_back(fitted(slot.text(row), slot.column->fit, slot.width)).size());
  }
  for (std::size_t line = 0; line < lines; ++line) {
    append_line(out, margin, [&](std::size_t index) {
      return line < pieces[index].size() ? std::string_view(pieces[index][line]) : "";
    });
  }
}

std::optional<std::size_t> TextGrid::code_start(std::size_t row) const {
  if (slots_.empty() || slots_.back().column->fit != Fit::kCode) {
    return std::nullopt;
  }
  constexpr std::size_t kDeepestIndent = 2;  // more would take the room of what stands under it
  std::size_t start = std::min(slots_.back().text(row).find_first_not_of(' '), kDeepestIndent);
  for (const Slot& slot : std::span(slots_).first(slots_.size() - 1)) {
    start += slot.width + gap_;
  }
  return start;
}

using Role = TextLine::Role;

constexpr std::string_view kThinMark = "* ";
constexpr std::string_view kChildIndent = "      ";

void append_phrase(std::string& out, std::string_view margin, std::span<const table::Column> all,
                   const table::Row& row, std::optional<std::size_t> width) {
  std::vector<table::Column> columns(all.begin(), all.end());
  for (std::size_t index = 0; index < columns.size(); ++index) {
    // A title is not shown, but takes room.
    const bool is_shown =
        !columns[index].title.empty() && !std::holds_alternative<table::Unknown>(row.cells[index]);
    columns[index].title = is_shown ? " " : "";
  }
  TextGrid grid(columns, 1);
  grid.add(row);
  grid.fit(width);
  grid.append_row(out, margin, 0);
}

class TextLayout {
 public:
  TextLayout(std::optional<std::size_t> width, const std::function<void(const TextLine&)>& on_line)
      : width_(width), on_line_(on_line) {}

  void add_gap() const { on_line_({}); }

  void add_prose(std::span<const std::string> sentences, Role role = Role::kProse,
                 bool cuts_words = false) const {
    for (const std::string& sentence : sentences) {
      const std::string text = printable(sentence);
      if (!width_ || display_width(text) <= *width_) {
        on_line_({text, role});
        continue;
      }
      for (const std::string& line : wrap_words(text, *width_)) {
        on_line_({cuts_words ? shorten_middle(line, *width_) : line, role});
      }
    }
  }

  void add_table(const table::Table& table, std::size_t index) const {
    for (const std::string& line : {table.section, table.title}) {
      add_prose(std::span(&line, line.empty() ? 0 : 1), Role::kTitle);
    }
    add_remarks(table);
    add_rows(table, index);
    add_prose(std::span(&table.footer, table.footer.empty() ? 0 : 1));
  }

 private:
  std::optional<std::size_t> room_after(std::string_view indent) const {
    return width_ ? std::optional(*width_ - std::min(*width_, indent.size())) : std::nullopt;
  }

  void add_remarks(const table::Table& table) const {
    constexpr std::size_t kLabelWidth = 6;
    constexpr std::string_view kMargin = "   ";
    constexpr std::size_t kIndent = kMargin.size() + kLabelWidth;
    for (const table::Remark& remark : table.remarks) {
      std::string label = remark.label;
      const std::size_t room =
          width_ ? std::max(*width_, kIndent + kNarrowestName) - kIndent : SIZE_MAX;
      for (const std::string& line : fitted(printable(remark.text), remark.fit, room)) {
        label.resize(kLabelWidth, ' ');
        on_line_({std::string(kMargin).append(std::exchange(label, {})).append(line)});
      }
    }
    if (!table.listing.empty()) {
      add_gap();
      for (const std::string& line : table.listing) {
        on_line_({std::string(line.empty() ? 0 : kIndent, ' ') + printable(line)});
      }
    }
  }

  // Empties `lines`. All but a row's first are under it.
  void add_lines(std::string& lines, TextLine line) const {
    for (std::string_view rest = lines; !rest.empty(); line.role = Role::kUnderRow) {
      line.text = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(line.text.size() + 1);
      on_line_(line);
    }
    lines.clear();
  }

  void add_rows(const table::Table& table, std::size_t index) const {
    struct Shape {
      bool thin;
      std::size_t children;
    };
    TextGrid grid(table.columns);
    TextGrid children(table.child_columns);
    std::vector<table::Row> phrases;
    std::vector<Shape> shapes;
    for (std::size_t place = 0; place < table.row_count; ++place) {
      table::Row row = table.row_at(place);
      grid.add(row);
      for (table::Row& child : row.children) {
        if (table.has_phrases) {
          phrases.push_back(std::move(child));
        } else {
          children.add(child);
        }
      }
      shapes.push_back({row.thin, row.children.size()});
    }
    const std::string margin(table.marks_rows ? kThinMark.size() : 0, ' ');
    grid.fit(room_after(margin));
    children.fit(room_after(kChildIndent));

    std::string lines;
    if (!shapes.empty()) {
      grid.append_heading(lines, margin);
      add_lines(lines, {.role = Role::kHeading, .table = index});
    }
    std::size_t child = 0;
    for (std::size_t row = 0; row < shapes.size(); ++row) {
      grid.append_row(lines, shapes[row].thin ? kThinMark : margin, row);
      for (const std::size_t end = child + shapes[row].children; child < end; ++child) {
        if (table.has_phrases) {
          const std::string indent(grid.code_start(row).value_or(kChildIndent.size()), ' ');
          append_phrase(lines, indent, table.child_columns, phrases[child], room_after(indent));
        } else {
          children.append_row(lines, kChildIndent, child);
        }
      }
      add_lines(lines, {.role = Role::kRow, .table = index, .row = row});
    }
  }

  std::optional<std::size_t> width_;
  const std::function<void(const TextLine&)>& on_line_;
};

}  // namespace

void lay_out_text(const table::Document& document, std::optional<std::size_t> width,
                  const std::function<void(const TextLine&)>& on_line) {
  const bool is_screen = document.screen_width.has_value();
  const TextLayout layout(width ? width : document.screen_width, on_line);
  layout.add_prose(document.header, Role::kProse, is_screen);
  bool needs_gap = !document.header.empty();
  for (std::size_t index = 0; index < document.tables.size(); ++index) {
    if (std::exchange(needs_gap, true)) {
      layout.add_gap();
    }
    layout.add_table(document.tables[index], index);
  }
  if (needs_gap && !document.notes.empty()) {
    layout.add_gap();
  }
  layout.add_prose(document.notes, Role::kProse, is_screen);
}

void write_text(std::ostream& out, const table::Document& document,
                std::optional<std::size_t> width) {
  lay_out_text(document, width, [&](const TextLine& line) { out << line.text << '\n'; });
}

LineSyntax text_lines() {
  return {
      .separator = '\t',
      .append_field = [](std::string& out, const table::Column& column, const table::Cell& cell) {
        if (std::holds_alternative<table::Unknown>(cell)) {
          out += column.unknown_text;
        } else if (const auto* const hex = std::get_if<table::Hex>(&cell)) {
          std::array<char, 18> digits{'0', 'x'};
          const char* const end = std::to_chars(&digits[2], digits.end(), hex->value, 16).ptr;
          out += std::string_view(digits.data(), end);
        } else if (const auto* const text = std::get_if<std::string>(&cell);
                   text != nullptr && is_plain_ascii(*text)) {
          out += *text;
        } else {
          out += printable(plain_text(cell));
        }
      }};
}

}  // namespace memprof::render
