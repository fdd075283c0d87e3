#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>

#include "memprof/table/table.h"

namespace memprof::render {

void write_text(std::ostream& out, const table::Document& document,
                std::optional<std::size_t> width);
void write_text_lines(std::ostream& out, const table::Table& table);

void write_json(std::ostream& out, const table::Document& document);
void write_json_lines(std::ostream& out, const table::Table& table);

void write_csv(std::ostream& out, const table::Document& document);
void write_csv_lines(std::ostream& out, const table::Table& table, bool with_heading);

// A value as a program would want it: no separators, no rounding, no escapes. Unknown is empty.
std::string plain_text(const table::Cell& cell);
// A value as people read it, safe for a terminal.
std::string readable_text(const table::Column& column, const table::Cell& cell);
// "(3 more)". A remainder has no keys, so this stands in the first column that would hold one.
std::string remainder_label(const table::Row& row);

inline bool is_numeric(const table::Column& column) {
  return column.fit == table::Fit::kNumber || column.fit == table::Fit::kOptional;
}

}  // namespace memprof::render
