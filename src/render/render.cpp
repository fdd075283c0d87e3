#include "memprof/render/render.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "formats.h"
#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "memprof/table/table.h"

namespace memprof::render {
namespace {

using enum table::Audience;

constexpr auto kFormats = std::to_array<Format>({
    {"text", kPeople, write_text, text_lines},
    {"json", kPrograms, write_json, json_lines},
    {"csv", kPrograms, write_csv, csv_lines},
    {.name = "html", .audience = kPeople, .write_page = write_html, .describes_itself = true},
    {.name = "pprof",
     .write_stacks = write_pprof,
     .stack_keys = "mem,op,object,comm,pid,tid",
     .describes_itself = true,
     .is_binary = true},
    {.name = "folded", .write_stacks = write_folded, .stack_keys = "comm,sym"},
});

}  // namespace

constinit const Format Format::kText = kFormats[0];
constinit const Format Format::kJson = kFormats[1];
constinit const Format Format::kCsv = kFormats[2];

std::vector<std::string> format_names(bool with_exports) {
  std::vector<std::string> names;
  for (const Format& format : kFormats) {
    if (with_exports || !format.is_export()) {
      names.emplace_back(format.name);
    }
  }
  return names;
}

std::string format_list(bool with_exports, std::string_view after_first) {
  std::vector<std::string> names = format_names(with_exports);
  names.front() += after_first;
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

Format parse_format(std::string_view name, bool with_exports) {
  const std::string remedy = "use " + format_list(with_exports);
  const auto* const format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) {
    throw UsageError(fmt::format("there is no format '{}'", name), remedy);
  }
  if (format->is_export() && !with_exports) {
    throw UsageError(fmt::format("only 'memprof report' has the format '{}'", name), remedy);
  }
  return *format;
}

void write_document(std::ostream& out, const table::Document& document, const Format& format,
                    std::optional<std::size_t> width) {
  invariant(!format.is_export());
  format.write_tables(out, table::present(document, format.audience), width);
}

}  // namespace memprof::render
