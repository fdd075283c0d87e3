#include "shorten.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/base/text.h"

namespace memprof::render {
namespace {

constexpr std::string_view kGap = "..";
constexpr std::string_view kCalledBy = "<- ";
constexpr std::size_t kNarrowestFunction = 8;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// The length of the "operator<<" or "operator()" that starts `text`, whose brackets pair with none.
std::size_t operator_name_length(std::string_view text) {
  constexpr std::string_view kOperator = "operator";
  if (!text.starts_with(kOperator)) {
    return 0;
  }
  if (text.substr(kOperator.size()).starts_with("()")) {
    return kOperator.size() + 2;
  }
  return std::min(text.find_first_not_of("<>=-", kOperator.size()), text.size());
}

std::string without_bracketed(std::string_view name, char open, char close) {
  std::string out;
  std::size_t depth = 0;
  while (!name.empty()) {
    const std::string_view token =
        name.substr(0, std::max<std::size_t>(operator_name_length(name), 1));
    name.remove_prefix(token.size());
    if (token.front() == close && depth > 0) {
      --depth;
    }
    if (depth == 0) {
      out += token;
    }
    if (token.front() == open && depth++ == 0 && !name.starts_with(close)) {
      out += kGap;
    }
  }
  return out;
}

// Only a template's name starts with its return type.
std::string without_trimmings(std::string name) {
  name.erase(std::min(name.find(" [clone "), name.size()));
  const std::size_t arguments = name.rfind("<..>(");
  const std::size_t space = name.rfind(' ', arguments);
  const bool has_return_type = arguments != std::string::npos && space != std::string::npos &&
                               name.find_first_of("()") > space && space + 1 != arguments &&
                               name.find("operator") > space;
  return has_return_type ? name.substr(space + 1) : name;
}

std::string shorten_function(std::string_view name, std::size_t width) {
  std::string text(name);
  if (display_width(text) > width) {
    text = without_trimmings(without_bracketed(text, '<', '>'));
  }
  if (display_width(text) > width) {
    text = without_bracketed(text, '(', ')');
  }
  return shorten_middle(text, width);
}

// Of "a.h:1 inlined at b.h:2, c.cpp:3", the two ends say what ran and whose code asked for it.
std::string without_inner_callers(std::string_view line) {
  constexpr std::string_view kLink = " inlined at ";
  const std::size_t link = line.find(kLink);
  const std::size_t last = line.rfind(", ");
  if (link == std::string_view::npos || last == std::string_view::npos || last < link) {
    return std::string(line);
  }
  return std::string(line.substr(0, link + kLink.size())).append(kGap).append(line.substr(last));
}

// Of "<- a <- b", the nearest caller says the most.
std::string shorten_callers(std::string_view path, std::size_t width) {
  constexpr std::string_view kMore = " <- ..";
  std::string text;
  for (std::size_t start = 0; start < path.size();) {
    const std::size_t name = start + kCalledBy.size();
    start = std::min(path.find(kCalledBy, name), path.size());
    const std::string function =
        without_trimmings(without_bracketed(trim(path.substr(name, start - name)), '<', '>'));
    const std::string longer = fmt::format("{}{}{}{}", text, text.empty() ? "" : " ", kCalledBy,
                                           without_bracketed(function, '(', ')'));
    if (display_width(longer) + (start == path.size() ? 0 : kMore.size()) > width) {
      return text.empty() ? shorten_middle(longer, width) : text.append(kMore);
    }
    text = longer;
  }
  return text;
}

// "Order[8] allocated at a.cpp:21" keeps its type and its place.
std::string with_brief_site(std::string_view name) {
  constexpr std::string_view kAllocated = " allocated";
  std::string text(name);
  const std::size_t word = text.rfind(std::string(kAllocated) + " at ");
  return word == std::string::npos ? text : text.erase(word, kAllocated.size());
}

}  // namespace

std::string shorten_end(std::string_view text, std::size_t width) {
  const std::size_t room = width - std::min(width, kGap.size());
  // No character has more than four bytes.
  std::string_view kept = text.substr(0, 4 * room + 1);
  while (!kept.empty() && ((kept.size() < text.size() && continues_character(text[kept.size()])) ||
                           display_width(kept) > room)) {
    kept.remove_suffix(1);
  }
  return display_width(text) <= width ? std::string(text)
                                      : std::string(kept).append(kGap.substr(0, width - room));
}

std::string shorten_middle(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) {
    return std::string(text);
  }
  // No character has fewer bytes than columns. The end of a name says more than its start.
  const std::size_t room = width - std::min(width, kGap.size());
  std::size_t head = room / 3;
  std::size_t tail = text.size() - (room - head);
  while (head > 0 && continues_character(text[head])) {
    --head;
  }
  while (tail < text.size() && continues_character(text[tail])) {
    ++tail;
  }
  return std::string(text.substr(0, head)).append(kGap.substr(0, width)).append(text.substr(tail));
}

std::string brief_symbol(std::string_view name) {
  // An instruction's brackets hold its operands.
  const std::size_t offset = name.rfind("+0x");
  const std::size_t end = name.find(": ", offset) != std::string_view::npos ? offset : name.size();
  const std::string text = with_brief_site(without_inner_callers(name.substr(0, end)));
  return without_bracketed(without_trimmings(without_bracketed(text, '<', '>')), '(', ')')
      .append(name.substr(end));
}

std::string shorten_symbol(std::string_view name, std::size_t width) {
  if (display_width(name) <= width) {
    return std::string(name);
  }
  if (name.starts_with(kCalledBy)) {
    return shorten_callers(name, width);
  }
  // In "walk(int)+0x1c: mov (%rdi), %rax", the function is the part that can give way.
  const std::size_t offset = name.rfind("+0x");
  if (offset != std::string_view::npos && name.find(": ", offset) != std::string_view::npos) {
    const std::string_view instruction = name.substr(offset);
    const std::size_t room =
        std::max(width - std::min(width, instruction.size()), kNarrowestFunction);
    return shorten_middle(shorten_function(name.substr(0, offset), room).append(instruction),
                          width);
  }
  return shorten_function(with_brief_site(without_inner_callers(name)), width);
}

}  // namespace memprof::render
