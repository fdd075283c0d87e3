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

}  // namespace memprof::render
