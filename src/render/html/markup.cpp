#include "markup.h"

#include <algorithm>

#include <fmt/format.h>

#include "../shorten.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

constexpr std::size_t kNameColumns = 64;
constexpr std::size_t kSentenceBytes = 2000;
constexpr std::size_t kMostParagraphs = 30;

// Bytes are counted, and not columns, since a character may take no column.
std::string clipped(std::string_view raw, std::size_t most_bytes) {
  if (raw.size() <= most_bytes) {
    return printable(raw);
  }
  const auto start_of_character = [&](std::size_t at) {
    for (int step = 0; step < 3 && (raw[at] & 0xc0) == 0x80; ++step) {
      --at;
    }
    return at;
  };
  return printable(raw.substr(0, start_of_character(most_bytes / 2))) + " .. " +
         printable(raw.substr(start_of_character(raw.size() - most_bytes / 2)));
}

}  // namespace

Markup& Markup::tags(Literal markup) {
  html_ += markup.text;
  return *this;
}

Markup& Markup::number(std::uint64_t value) {
  html_ += fmt::format_int(value).c_str();
  return *this;
}

Markup& Markup::numbers(std::span<const std::uint64_t> values) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    html_ += index == 0 ? "" : ",";
    if (values[index] != 0) {
      number(values[index]);
    }
  }
  return *this;
}

void Markup::escape(std::string_view shown) {
  for (const char letter : shown) {
    switch (letter) {
      case '<':
        html_ += "&lt;";
        break;
      case '>':
        html_ += "&gt;";
        break;
      case '&':
        html_ += "&amp;";
        break;
      case '"':
        html_ += "&quot;";
        break;
      default:
        html_ += letter;
    }
  }
}

Markup& Markup::text(std::string_view raw) {
  escape(clipped(raw, kSentenceBytes));
  return *this;
}

Markup& Markup::name(std::string_view raw) {
  const std::string whole = clipped(raw, budget_.name_bytes);
  if (display_width(whole) <= kNameColumns) {
    escape(whole);
    return *this;
  }
  // Shortening looks for pairs of brackets, which the clipped name may have lost.
  tags("<details><summary>");
  escape(clipped(shorten_symbol(printable(raw), kNameColumns), budget_.name_bytes));
  tags("</summary>");
  escape(whole);
  return tags("</details>");
}

Markup& Markup::paragraphs(const std::vector<std::string>& sentences) {
  const std::size_t shown = std::min(sentences.size(), kMostParagraphs);
  for (const std::string& sentence : std::span(sentences).first(shown)) {
    tags("<p>").text(sentence).tags("</p>\n");
  }
  if (shown < sentences.size()) {
    tags("<p>").text(fmt::format("And {} more.", sentences.size() - shown)).tags("</p>\n");
  }
  return *this;
}

}  // namespace memprof::render
