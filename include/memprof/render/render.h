#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "memprof/table/table.h"

namespace memprof::render {

enum class Format : std::uint8_t { kText, kJson, kCsv };

// Throws UsageError for any name but "text", "json" and "csv".
Format parse_format(std::string_view name);

// `width` is the terminal's. With none, text is never shortened.
void write_document(std::ostream& out, const table::Document& document, Format format,
                    std::optional<std::size_t> width);

// One line for each row, in a single pass: tab-separated in text, and an object a line in JSON.
// Only CSV has a heading, and only if `first`: more tables with the same columns may follow.
void write_lines(std::ostream& out, const table::Table& table, Format format, bool first);

}  // namespace memprof::render
