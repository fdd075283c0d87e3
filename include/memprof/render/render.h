#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/table/table.h"

namespace memprof::render {

enum class Format : std::uint8_t { kText, kJson, kCsv, kHtml, kPprof, kFolded };

// These need more than tables, and are written by exports.h rather than by the functions below.
constexpr bool is_export(Format format) { return format > Format::kCsv; }

std::vector<std::string> format_names(bool with_exports);
// Throws UsageError for a name that is not among those.
Format parse_format(std::string_view name, bool with_exports);

// `width` is the terminal's. With none, text is never shortened.
void write_document(std::ostream& out, const table::Document& document, Format format,
                    std::optional<std::size_t> width);

// One line for each row, in a single pass: tab-separated in text, and an object a line in JSON.
// Only CSV has a heading, and only if `first`: more tables with the same columns may follow.
void write_lines(std::ostream& out, const table::Table& table, Format format, bool first);

}  // namespace memprof::render
