#include "keys/key_words.h"

#include <algorithm>
#include <array>

#include "memprof/base/text.h"

namespace memprof::query {
namespace {

struct KeyWords {
  std::string_view key;
  std::string_view words;
};

// A word that may mean two keys stands with both, the likelier first.
constexpr auto kKeyWords = std::to_array<KeyWords>({
    {"mem", "level cache memory hit"},
    {"op", "access operation direction load store"},
    {"local_weight", "latency weight cycles"},
    {"sym", "function func fn method code name"},
    {"srcline", "line file source srcfile location"},
    {"object", "data variable var heap allocation alloc array buffer"},
    {"site", "allocation alloc callsite"},
    {"field", "member"},
    {"type", "struct class"},
    {"typeoff", "offset"},
    {"symbol_daddr", "variable var global"},
    {"daddr", "address addr"},
    {"insn", "instruction ip pc asm"},
    {"dso", "library lib binary module executable file"},
    {"dso_daddr", "mapping map region segment"},
    {"dcacheline", "cacheline cache_line line"},
    {"phys_daddr", "physical phys"},
    {"data_page_size", "page_size"},
    {"node", "numa"},
    {"tid", "thread task"},
    {"pid", "process"},
    {"comm", "thread process command program"},
    {"cpu", "core processor"},
});

}  // namespace

std::vector<std::string> keys_meant_by(std::string_view typed, std::span<const std::string> names) {
  std::vector<std::string> known(names.begin(), names.end());
  for (const KeyWords& entry : kKeyWords) {
    for (const std::string_view word : split(entry.words, ' ')) {
      known.emplace_back(word);
    }
  }
  const auto nearest = nearest_name(typed, known);
  if (!nearest) {
    return {};
  }
  std::vector<std::string> keys;
  for (const KeyWords& entry : kKeyWords) {
    if (std::ranges::count(split(entry.words, ' '), *nearest) != 0) {
      keys.emplace_back(entry.key);
    }
  }
  return keys.empty() ? std::vector{*nearest} : keys;
}

}  // namespace memprof::query
