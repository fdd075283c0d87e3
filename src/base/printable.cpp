#include <algorithm>
#include <iterator>

#include <fmt/format.h>
#include <utf8cpp/utf8.h>

#include "memprof/base/text.h"

namespace memprof {
namespace {

bool steers_terminal(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return control || breaks_or_reorders;
}

void append_escaped(std::string& out, std::string_view bytes) {
  for (const char byte : bytes) {
    fmt::format_to(std::back_inserter(out), "\\x{:02x}", static_cast<unsigned char>(byte));
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  const char* at = text.data();
  const char* const end = at + text.size();
  while (at != end) {
    const char* const valid_end = utf8::find_invalid(at, end);
    while (at != valid_end) {
      const char* const start = at;
      if (steers_terminal(utf8::unchecked::next(at))) {
        append_escaped(out, {start, at});
      } else {
        out.append(start, at);
      }
    }
    if (at != end) {
      append_escaped(out, {at++, 1});
    }
  }
  return out;
}

}  // namespace memprof
