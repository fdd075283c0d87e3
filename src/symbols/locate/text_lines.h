#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "memprof/base/text.h"

// For the two text formats that list symbols, which people copy between machines and editors.
namespace memprof::symbols {

// The trimmed lines that are not blank, without any byte order mark.
inline std::vector<std::string_view> text_lines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  return split(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0), '\n');
}

// Removes the first word of a trimmed line, and the blanks after it.
inline std::string_view take_word(std::string_view& line) {
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  const std::string_view word(line.begin(), std::ranges::find_if(line, is_blank));
  line = trim(line.substr(word.size()));
  return word;
}

}  // namespace memprof::symbols
