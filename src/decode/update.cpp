#include "memprof/decode/update.h"

#include <array>
#include <string>
#include <string_view>
#include <utility>

namespace memprof::decode {

Update update_of(InstructionSet set, Bytes code) {
  using enum Update;
  using Rule = std::pair<std::string_view, Update>;
  // How the instruction's text starts. The first that fits holds.
  constexpr auto kRules = std::to_array<Rule>({
      {"xchg", kSwap},
      {"lock xchg", kSwap},
      {"lock bt", kSwap},
      {"lock xadd", kFetch},
      {"lock cmpxchg", kFetch},
      {"lock ", kCombine},
      {"swp", kSwap},
      {"cas", kFetch},
      {"ldadd", kFetch},
      {"ldclr", kFetch},
      {"ldeor", kFetch},
      {"ldset", kFetch},
      {"stxr", kFetch},
      {"stlxr", kFetch},
      {"stadd", kCombine},
      {"stclr", kCombine},
      {"steor", kCombine},
      {"stset", kCombine},
  });
  const std::string text = instruction_text(set, code, 0).value_or("");
  for (const auto& [start, update] : kRules) {
    if (text.starts_with(start)) {
      return update;
    }
  }
  return kNotAtomic;
}

}  // namespace memprof::decode
