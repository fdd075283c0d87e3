#pragma once

#include <algorithm>
#include <span>
#include <string_view>

// Text handling without std::string, or string_view::substr, which can throw.
namespace memprof::freestanding {

// Gives the new end. It adds no zero.
template <typename... Texts>
char* append_text(char* end, Texts... texts) {
  for (const std::string_view text : {std::string_view(texts)...}) {
    end = std::copy(text.begin(), text.end(), end);
  }
  return end;
}

// As much as fits, and then a zero.
inline void copy_text(std::string_view text, std::span<char> room) {
  *std::copy_n(text.begin(), std::min(text.size(), room.size() - 1), room.begin()) = '\0';
}

// Removes the first field from `text`, with its separator.
inline std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field(text.begin(), std::ranges::find(text, separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

inline std::string_view base_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace memprof::freestanding
