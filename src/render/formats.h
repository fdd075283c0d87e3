#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>

#include "memprof/render/render.h"

namespace memprof::render {

using TerminalWidth = std::optional<std::size_t>;

// Each format is in the file of its name, and has a row in render.cpp.
void write_text(std::ostream& out, const table::Document& document, TerminalWidth width);
void write_json(std::ostream& out, const table::Document& document, TerminalWidth width);
void write_csv(std::ostream& out, const table::Document& document, TerminalWidth width);
// One file that needs nothing else, of under 5 MB: names and then rows are cut until it is.
void write_html(std::ostream& out, const table::Page& page);
void write_pprof(std::ostream& out, const table::StackProfile& profile);
// The input of flame graph tools, with the profile's chosen measure as the weight.
void write_folded(std::ostream& out, const table::StackProfile& profile);

LineSyntax text_lines();
LineSyntax json_lines();
LineSyntax csv_lines();

// A value as people read it, safe for a terminal.
std::string readable_text(const table::Column& column, const table::Cell& cell);
// "(3 more)". A remainder has no keys, so this stands in the first column that would hold one.
std::string remainder_label(const table::Row& row);

inline bool is_numeric(const table::Column& column) {
  return column.fit == table::Fit::kNumber || column.fit == table::Fit::kOptional;
}

}  // namespace memprof::render
