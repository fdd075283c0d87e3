#include "memprof/render/render.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/format.h>

#include "formats.h"
#include "memprof/base/error.h"

namespace memprof::render {
namespace {

// By Format.
constexpr auto kFormatNames =
    std::to_array<std::string_view>({"text", "json", "csv", "html", "pprof", "folded"});

}  // namespace

std::vector<std::string> format_names(bool with_exports) {
  const auto count = with_exports ? kFormatNames.size() : static_cast<std::size_t>(Format::kHtml);
  return {kFormatNames.begin(), kFormatNames.begin() + count};
}

Format parse_format(std::string_view name, bool with_exports) {
  const std::vector<std::string> offered = format_names(with_exports);
  const std::string remedy = fmt::format(
      "use {} or {}", fmt::join(offered.begin(), offered.end() - 1, ", "), offered.back());
  const auto* const found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) {
    throw UsageError(fmt::format("there is no format '{}'", name), remedy);
  }
  const auto format = static_cast<Format>(found - kFormatNames.begin());
  if (is_export(format) && !with_exports) {
    throw UsageError(fmt::format("only 'memprof report' has the format '{}'", name), remedy);
  }
  return format;
}

void write_document(std::ostream& out, const table::Document& document, Format format,
                    std::optional<std::size_t> width) {
  switch (format) {
    case Format::kText:
      return write_text(out, document, width);
    case Format::kJson:
      return write_json(out, document);
    case Format::kCsv:
      return write_csv(out, document);
    default:
      throw std::logic_error("an export is not made from tables");
  }
}

void write_lines(std::ostream& out, const table::Table& table, Format format, bool first) {
  switch (format) {
    case Format::kText:
      return write_text_lines(out, table);
    case Format::kJson:
      return write_json_lines(out, table);
    case Format::kCsv:
      return write_csv_lines(out, table, first);
    default:
      throw std::logic_error("an export is not made from tables");
  }
}

}  // namespace memprof::render
