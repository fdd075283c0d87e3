#include "memprof/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ostream>
#include <span>
#include <string_view>
#include <utility>

#include "formats.h"
#include "shorten.h"
#include "text_grid.h"

namespace memprof::render {
namespace {

constexpr std::string_view kThinMark = "* ";
constexpr std::string_view kChildIndent = "      ";

void write_prose(std::ostream& out, std::span<const std::string> sentences,
                 std::optional<std::size_t> width, bool cuts_words = false) {
  for (const std::string& sentence : sentences) {
    const std::string text = printable(sentence);
    if (!width || display_width(text) <= *width) {
      out << text << '\n';
      continue;
    }
    for (const std::string& line : wrap_words(text, *width)) {
      out << (cuts_words ? shorten_middle(line, *width) : line) << '\n';
    }
  }
}

void append_phrase(std::string& out, std::span<const table::Column> all, const table::Row& row,
                   std::optional<std::size_t> width) {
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
  grid.append_row(out, kChildIndent, 0);
}

void write_text_table(std::ostream& out, const table::Table& table,
                      std::optional<std::size_t> width) {
  struct Shape {
    bool thin;
    std::size_t children;
  };
  const auto room_after = [&](std::string_view indent) {
    return width ? std::optional(*width - std::min(*width, indent.size())) : std::nullopt;
  };
  TextGrid grid(table.columns);
  TextGrid children(table.child_columns);
  std::vector<std::string> phrases;
  std::vector<Shape> shapes;
  for (std::size_t index = 0; index < table.row_count; ++index) {
    const table::Row row = table.row_at(index);
    grid.add(row);
    for (const table::Row& child : row.children) {
      if (table.has_phrases) {
        append_phrase(phrases.emplace_back(), table.child_columns, child, room_after(kChildIndent));
      } else {
        children.add(child);
      }
    }
    shapes.push_back({row.thin, row.children.size()});
  }
  const std::string margin(table.marks_rows ? kThinMark.size() : 0, ' ');
  grid.fit(room_after(margin));
  children.fit(room_after(kChildIndent));

  for (const std::string& line : {table.section, table.title}) {
    if (!line.empty()) {
      write_prose(out, std::span(&line, 1), width);
    }
  }
  std::string lines;
  if (!shapes.empty()) {
    grid.append_heading(lines, margin);
  }
  std::size_t child = 0;
  for (std::size_t row = 0; row < shapes.size(); ++row, lines.clear()) {
    grid.append_row(lines, shapes[row].thin ? kThinMark : margin, row);
    for (const std::size_t end = child + shapes[row].children; child < end; ++child) {
      if (table.has_phrases) {
        lines += phrases[child];
      } else {
        children.append_row(lines, kChildIndent, child);
      }
    }
    out << lines;
  }
  if (!table.footer.empty()) {
    write_prose(out, std::span(&table.footer, 1), width);
  }
}

}  // namespace

void write_text(std::ostream& out, const table::Document& document,
                std::optional<std::size_t> width) {
  const bool is_screen = document.screen_width.has_value();
  width = width ? width : document.screen_width;
  write_prose(out, document.header, width, is_screen);
  const char* gap = document.header.empty() ? "" : "\n";
  for (const table::Table& table : document.tables) {
    out << std::exchange(gap, "\n");
    write_text_table(out, table, width);
  }
  if (!document.notes.empty()) {
    out << gap;
    write_prose(out, document.notes, width, is_screen);
  }
}

constinit const LineSyntax kTextLines{
    .separator = '\t',
    .append_field = [](std::string& out, const table::Column& column, const table::Cell& cell) {
      if (std::holds_alternative<table::Unknown>(cell)) {
        out += column.unknown_text;
      } else if (const auto* const hex = std::get_if<table::Hex>(&cell)) {
        std::array<char, 18> text{'0', 'x'};
        out.append(text.data(), std::to_chars(&text[2], text.end(), hex->value, 16).ptr);
      } else {
        out += printable(plain_text(cell));
      }
    }};

}  // namespace memprof::render
