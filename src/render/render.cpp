#include "memprof/render/render.h"

#include <fmt/core.h>

#include "formats.h"
#include "memprof/base/error.h"

namespace memprof::render {

Format parse_format(std::string_view name) {
  if (name == "text") {
    return Format::kText;
  }
  if (name == "json") {
    return Format::kJson;
  }
  if (name == "csv") {
    return Format::kCsv;
  }
  throw UsageError(fmt::format("there is no format '{}'", name), "use text, json or csv");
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
  }
}

}  // namespace memprof::render
