#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/table/page.h"
#include "memprof/table/stack_profile.h"
#include "memprof/table/table.h"

namespace memprof::render {

// How a format writes a row as one line.
struct LineSyntax {
  std::string_view start;
  char separator = ',';
  std::string_view end = "\n";
  bool has_heading = false;
  void (*append_field)(std::string& out, const table::Column& column, const table::Cell& cell);
};

// A format writes one of three things: tables, a page or stacks. Only `report` has the last two.
// Their writers throw Error.
struct Format {
  static const Format kText;
  static const Format kJson;
  static const Format kCsv;

  std::string_view name;
  table::Audience audience = table::Audience::kPrograms;
  // `width` is the terminal's. With none, text is never shortened.
  void (*write_tables)(std::ostream& out, const table::Document& document,
                       std::optional<std::size_t> width) = nullptr;
  LineSyntax (*lines)() = nullptr;  // for `script`
  void (*write_page)(std::ostream& out, const table::Page& page) = nullptr;
  void (*write_stacks)(std::ostream& out, const table::StackProfile& profile) = nullptr;
  std::string_view stack_keys;  // unless --sort gives others
  // It holds every measure of the stacks, their causes and their description, and not one number.
  bool describes_itself = false;
  bool is_binary = false;

  bool operator==(const Format& other) const { return name == other.name; }
  bool is_export() const { return write_tables == nullptr; }
};

std::vector<std::string> format_names(bool with_exports);
// "text, json or csv"
std::string format_list(bool with_exports, std::string_view after_first = {});
// Throws UsageError for a name that is not among those.
Format parse_format(std::string_view name, bool with_exports);

// Presents the document to the format's audience, and writes it.
void write_document(std::ostream& out, const table::Document& document, const Format& format,
                    std::optional<std::size_t> width);

// A line of the text format, and what it is part of.
struct TextLine {
  enum class Role : std::uint8_t { kProse, kTitle, kHeading, kRow, kUnderRow };

  std::string_view text;  // safe for a terminal
  Role role = Role::kProse;
  // For the last three roles, and for the last two. Rows are counted as they are presented.
  std::size_t table = 0;
  std::size_t row = 0;
};

// Gives each line in turn of a document that has been presented to people.
void lay_out_text(const table::Document& document, std::optional<std::size_t> width,
                  const std::function<void(const TextLine&)>& on_line);

// A value as a program would want it: no separators, no rounding, no escapes. Unknown is empty.
std::string plain_text(const table::Cell& cell);
// Valid UTF-8 in at most `width` columns. Template arguments and the return type go first, then
// function arguments, and only then the middle. A source line first loses all but the last of the
// lines that it is inlined at.
std::string shorten_symbol(std::string_view name, std::size_t width);

}  // namespace memprof::render
