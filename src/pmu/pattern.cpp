#include "pattern.h"

#include <regex.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "memprof/base/text.h"

namespace memprof::pmu {
namespace {

constexpr std::uint64_t kMaxExpandedLength = 4096;

// regcomp copies what a repetition repeats, so nested ones multiply. This takes all as nested.
bool is_cheap_to_compile(std::string_view pattern) {
  std::uint64_t length = pattern.size();
  for (std::size_t i = 0; i < pattern.size() && length <= kMaxExpandedLength; ++i) {
    if (pattern[i] == '+') {
      length *= 2;
    } else if (pattern[i] == '{') {
      std::uint64_t most = 0;
      for (const auto bound : split(pattern.substr(i + 1, pattern.find('}', i) - i - 1), ',')) {
        most = std::max(most, parse_unsigned(bound).value_or(0));
      }
      length *= std::min(most, kMaxExpandedLength) + 1;
    }
  }
  return length <= kMaxExpandedLength;
}

std::optional<bool> try_match(const std::string& pattern, const std::string& text) {
  regex_t compiled;
  if (!is_cheap_to_compile(pattern) ||
      ::regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_ICASE) != 0) {
    return std::nullopt;
  }
  // POSIX gives the longest of the leftmost matches, so the whole text if that matches.
  regmatch_t match{};
  const bool matched = ::regexec(&compiled, text.c_str(), 1, &match, 0) == 0;
  ::regfree(&compiled);
  return matched && match.rm_so == 0 && static_cast<std::size_t>(match.rm_eo) == text.size();
}

}  // namespace

bool is_valid_pattern(const std::string& pattern) { return try_match(pattern, "").has_value(); }

bool matches_pattern(const std::string& pattern, const std::string& text) {
  return try_match(pattern, text).value_or(false);
}

}  // namespace memprof::pmu
