#include <utility>

#include "locate/text_lines.h"
#include "memprof/base/text.h"
#include "memprof/symbols/jit_formats.h"

namespace memprof::symbols {

// Each line is "START SIZE name with spaces". A compiler appends one whenever it makes code, so a
// later line describes what replaced an earlier one.
SymbolTable parse_jit_map(std::string_view text) {
  std::vector<SymbolTable::Entry> entries;
  std::string names;
  for (std::string_view line : text_lines(text)) {
    const std::optional<std::uint64_t> start = parse_hex(take_word(line));
    const std::optional<std::uint64_t> size = parse_hex(take_word(line));
    if (start && size && !line.empty()) {
      entries.push_back({*start, *size, names.size()});
      names.append(line).push_back('\0');
    }
  }
  return {std::move(entries), std::make_shared<const std::string>(std::move(names))};
}

}  // namespace memprof::symbols
