#include "bars.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/render/render.h"

namespace memprof::browser {
namespace {

constexpr std::size_t kNarrowestStep = 12;

std::string step_text(const Choice& choice) {
  if (choice.key->name == "own_line" && !choice.was_typed) {
    return printable(choice.value.substr(choice.value.rfind('/') + 1));
  }
  // These say for themselves what they are.
  const bool is_plain = !choice.was_typed && choice.value != choice.key->column().unknown_text &&
                        (choice.key->names_function() || choice.key->needs_heap_names() ||
                         choice.key->name == "srcline");
  return printable(is_plain ? choice.value : fmt::format("{}={}", choice.key->name, choice.value));
}

}  // namespace

ScreenLine tab_bar(const Scene& first_of_path) {
  ScreenLine line;
  int digit = 0;
  for (const Scene& tab : tabs()) {
    const bool is_open = tab.kind == first_of_path.kind && tab.keys == first_of_path.keys;
    line.push_back(
        {fmt::format(" {} {} ", ++digit, tab.name()), is_open ? Style::kStrong : Style::kReversed});
  }
  line.push_back({"", Style::kReversed});
  return line;
}

ScreenLine path_bar(std::string_view title, const Choices& choices, std::string_view name,
                    std::size_t width) {
  std::vector<std::string> steps{printable(title)};
  for (const Choice& choice : choices) {
    // A function's binary comes with it.
    if (choice.key->name != "dso" || &choice == choices.data() ||
        (&choice)[-1].key->name != "sym") {
      steps.push_back(step_text(choice));
    }
  }
  const auto joined = [&](std::size_t first, std::size_t cap) {
    std::string text = first == 0 ? " " : " .. > ";
    for (const std::string& step : std::span(steps).subspan(first)) {
      text.append(render::shorten_symbol(step, cap)).append(&step == &steps.back() ? ": " : " > ");
    }
    return text;
  };
  const std::size_t room = width - std::min(width, name.size());
  std::size_t first = 0;
  while (first + 1 < steps.size() && display_width(joined(first, kNarrowestStep)) > room) {
    ++first;
  }
  std::size_t cap = width;
  while (cap > kNarrowestStep && display_width(joined(first, cap)) > room) {
    --cap;
  }
  return {{joined(first, cap)}, {std::string(name), Style::kStrong}};
}

ScreenLine status_bar(std::string_view left, std::string_view right, std::size_t width) {
  std::string text = ' ' + printable(left);
  if (const std::size_t used = display_width(text) + right.size() + 1; used < width) {
    text.append(width - used, ' ').append(right);
  }
  return {{std::move(text), Style::kReversed}};
}

}  // namespace memprof::browser
