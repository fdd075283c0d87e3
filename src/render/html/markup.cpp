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

// A line may break at a space or after "::". A browser would also break it after a hyphen.
void Markup::escape_name(std::string_view shown) {
  while (!shown.empty()) {
    std::string_view word = shown.substr(0, std::max<std::size_t>(shown.find(' '), 1));
    const std::size_t scope = word.find("::");
    word = word.substr(0, scope == std::string_view::npos ? scope : scope + 2);
    if (const std::size_t hyphen = word.rfind('-');
        hyphen != std::string_view::npos && hyphen + 1 != word.size()) {
      tags("<span class=\"unbroken\">").escape(word);
      tags("</span>");
    } else {
      escape(word);
    }
    if (scope != std::string_view::npos) {
      tags("<wbr>");
    }
    shown.remove_prefix(word.size());
  }
}

Markup& Markup::name(std::string_view raw, std::optional<Choice> choice) {
  const std::string whole = clipped(raw, budget_.name_bytes);
  const bool is_long = display_width(whole) > kNameColumns;
  // Shortening looks for pairs of brackets, which the clipped name may have lost.
  const std::string brief =
      is_long ? clipped(shorten_symbol(printable(raw), kNameColumns), budget_.name_bytes) : whole;
  if (choice) {
    tags("<span data-choice=\"").number(choice->key).tags(",").number(choice->value).tags("\">");
    escape_name(brief);
    tags("</span>");
  }
  if (!is_long) {
    if (!choice) {
      escape_name(brief);
    }
    return *this;
  }
  if (choice) {
    tags("<details class=\"whole\"><summary title=\"The whole name\">+");
  } else {
    tags("<details><summary>");
    escape_name(brief);
  }
  tags("</summary>");
  escape(whole);
  return tags("</details>");
}

Markup& Markup::code(std::string_view raw) {
  constexpr std::size_t kTabStop = 4;
  std::string spaced;
  for (const char letter : raw) {
    if (letter == '\t') {
      spaced.append(kTabStop - spaced.size() % kTabStop, ' ');
    } else {
      spaced += letter;
    }
  }
  escape(clipped(spaced, budget_.name_bytes));
  return *this;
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
