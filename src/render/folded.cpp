// One line for each stack: its frames from the outermost, with ';' between, a space and a weight.

#include <algorithm>
#include <map>
#include <ostream>
#include <ranges>

#include "formats.h"
#include "memprof/base/text.h"

namespace memprof::render {
namespace {

// The format has no escapes, so what a reader would take for syntax is replaced.
std::string frame_text(std::string_view name) {
  std::string text = printable(trim(name));
  std::ranges::replace(text, ';', ':');
  // A number after a space would be read as a second weight, as in a differential graph.
  const std::size_t before_number = text.find_last_not_of("0123456789.");
  if (before_number != std::string::npos && text[before_number] == ' ') {
    text[before_number] = '_';
  }
  // Some readers skip such a line as a comment.
  if (text.starts_with('#')) {
    text.replace(0, 1, "\\x23");
  }
  return (text.empty() ? "[unknown]" : text) + ';';
}

// Brackets tell a label from a function.
std::string label_frame(const table::Label& label, const table::Cell& value) {
  if (std::holds_alternative<table::Unknown>(value)) {
    return frame_text('[' + label.unknown_text + ']');
  }
  const bool is_number = std::holds_alternative<std::uint64_t>(value);
  const std::string text = (is_number ? label.name + ' ' : "") + plain_text(value);
  return frame_text(text.starts_with('[') && text.ends_with(']') ? text : '[' + text + ']');
}

std::vector<std::string> location_frames(const table::StackProfile& profile) {
  std::vector<std::string> texts;
  for (const table::CodeLocation& location : profile.locations) {
    std::string& text = texts.emplace_back();
    for (const auto& line : std::views::reverse(location.lines)) {
      text += frame_text(line.function);
    }
  }
  return texts;
}

}  // namespace

void write_folded(std::ostream& out, const table::StackProfile& profile) {
  const std::vector<std::string> frames = location_frames(profile);
  std::map<std::uint32_t, std::map<std::string, std::uint64_t>> weights_by_event;
  std::string line;
  table::Stack stack;
  for (std::size_t index = 0; index < profile.stack_count; ++index, line.clear()) {
    profile.fill_stack(index, stack);
    const std::uint64_t weight = stack.values[profile.chosen_measure];
    if (weight == 0) {
      continue;
    }
    const auto add_labels = [&](std::size_t first, std::size_t end) {
      for (std::size_t label = first; label < end; ++label) {
        line +=
            label_frame(profile.labels[label], profile.labels[label].cell_of(stack.labels[label]));
      }
    };
    add_labels(0, profile.outer_labels);
    for (const std::uint32_t location : std::views::reverse(stack.locations)) {
      line += frames[location];
    }
    add_labels(profile.outer_labels, profile.labels.size());
    line.back() = ' ';
    weights_by_event[stack.event][line] += weight;
  }
  for (const auto& [event, weights] : weights_by_event) {
    // Each event is sampled at its own rate, so each has a tower of its own.
    const std::string root =
        weights_by_event.size() > 1 ? label_frame({"event"}, profile.events[event]) : "";
    for (const auto& [text, weight] : weights) {
      out << root << text << weight << '\n';
    }
  }
}

}  // namespace memprof::render
