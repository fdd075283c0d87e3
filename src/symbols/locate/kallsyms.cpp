#include "kallsyms.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "memprof/base/text.h"
#include "table_builder.h"
#include "text_lines.h"

namespace memprof::symbols {
namespace {

constexpr std::uint64_t kSmallestPage = 4096;

std::optional<SymbolKind> kind_of_type(char type) {
  if (std::string_view("TtWw").find(type) != std::string_view::npos) {
    return SymbolKind::kFunction;
  }
  if (std::string_view("BbDdGgRrSsVv").find(type) != std::string_view::npos) {
    return SymbolKind::kObject;
  }
  return std::nullopt;
}

// The linker script's labels for the ends of sections. They end a symbol, but name nothing.
bool is_section_marker(const Kallsyms::ListedSymbol& line) {
  static constexpr std::array<std::string_view, 11> kMarkers{
      "_text",  "_stext", "_etext",     "_sinittext",   "_einittext", "_sdata",
      "_edata", "_end",   "__bss_stop", "__init_begin", "__init_end"};
  const std::string_view name = line.name;
  if (!name.starts_with('_')) {
    return false;
  }
  if (std::ranges::find(kMarkers, name) != kMarkers.end() || name.ends_with("_text_start") ||
      name.ends_with("_text_end")) {
    return true;
  }
  // Only among data: __start_tty and __block_write_end are functions.
  return kind_of_type(line.type) == SymbolKind::kObject && name.starts_with("__") &&
         (name.starts_with("__start_") || name.starts_with("__stop_") ||
          name.starts_with("__end_") || name.ends_with("_start") || name.ends_with("_end"));
}

// After the last symbol of a module's code or data comes memory that belongs to someone else, and
// all that we know to be the module's is the rest of the page.
std::uint64_t size_up_to(const Kallsyms::ListedSymbol& line, const Kallsyms::ListedSymbol* next) {
  const std::uint64_t rest_of_page = kSmallestPage - line.address % kSmallestPage;
  if (next == nullptr) {
    return rest_of_page;
  }
  const std::uint64_t distance = next->address - line.address;
  const bool continues =
      next->module == line.module &&
      (kind_of_type(next->type) == kind_of_type(line.type) || is_section_marker(*next));
  return continues ? distance : std::min(distance, rest_of_page);
}

}  // namespace

Kallsyms::Kallsyms(std::string_view text) {
  for (std::string_view line : text_lines(text)) {
    const std::optional<std::uint64_t> address = parse_hex(take_word(line));
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    // Modules bring their assembler's labels along: $x and $d on Arm, and .L anywhere.
    const bool is_label = name.starts_with('$') || name.starts_with(".L");
    if (address && type.size() == 1 && !name.empty() && !is_label) {
      lines_.push_back({*address, type.front(), name, line});
    }
  }
  std::ranges::stable_sort(lines_, {}, &ListedSymbol::address);
}

std::optional<std::uint64_t> Kallsyms::address_of(std::string_view name) const {
  const auto found = std::ranges::find_if(
      lines_, [&](const ListedSymbol& line) { return line.name == name && line.module.empty(); });
  return found != lines_.end() ? std::optional(found->address) : std::nullopt;
}

SymbolTables Kallsyms::tables(bool with_modules) const {
  TableBuilder builder;
  auto next = lines_.begin();
  for (const ListedSymbol& line : lines_) {
    while (next != lines_.end() && next->address <= line.address) {
      ++next;
    }
    const std::optional<SymbolKind> kind = kind_of_type(line.type);
    if (!kind || is_section_marker(line) || (!with_modules && !line.module.empty())) {
      continue;
    }
    const bool is_global = std::isupper(static_cast<unsigned char>(line.type)) != 0;
    builder.add(*kind, is_global ? SymbolBinding::kGlobal : SymbolBinding::kLocal,
                {line.address, size_up_to(line, next != lines_.end() ? &*next : nullptr),
                 builder.add_names(line.name)});
  }
  return std::move(builder).finish();
}

}  // namespace memprof::symbols
