#include "text_grid.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "formats.h"
#include "memprof/base/text.h"
#include "shorten.h"

namespace memprof::render {
namespace {

using table::Fit;

constexpr std::size_t kColumnGap = 2;
// Optional columns stay while names keep this much room.
constexpr std::size_t kComfortableName = 28;
constexpr std::size_t kNarrowestName = 10;

bool shrinks(Fit fit) { return fit == Fit::kSymbol || fit == Fit::kName || fit == Fit::kProse; }

// Something is never rounded to nothing, nor most to all.
std::string percent_text(double share, int decimals) {
  const double step = std::pow(10.0, -decimals);
  const double percent = 100 * share;
  if (percent > 0 && percent < step / 2) {
    return fmt::format("<{:.{}f}%", step, decimals);
  }
  if (percent < 100 && percent >= 100 - step / 2) {
    return fmt::format(">{:.{}f}%", 100 - step, decimals);
  }
  return fmt::format("{:.{}f}%", percent, decimals);
}

std::string decimal_text(double number, int decimals) {
  const std::string text = fmt::format("{:.{}f}", number, decimals);
  const std::size_t point = std::min(text.find('.'), text.size());
  const auto whole = parse_unsigned(std::string_view(text).substr(0, point));
  return whole ? with_commas(*whole) + text.substr(point) : text;
}

std::vector<std::string> fitted(const std::string& text, Fit fit, std::size_t width) {
  if (!shrinks(fit) || display_width(text) <= width) {
    return {text};
  }
  if (fit == Fit::kProse) {
    return wrap_words(text, width);
  }
  return {fit == Fit::kSymbol ? shorten_symbol(text, width) : shorten_middle(text, width)};
}

}  // namespace

std::string cell_text(const table::Column& column, const table::Cell& cell) {
  if (std::holds_alternative<table::Unknown>(cell)) {
    return column.unknown_text;
  }
  if (const auto* count = std::get_if<std::uint64_t>(&cell)) {
    return with_commas(*count);
  }
  if (const auto* number = std::get_if<double>(&cell)) {
    return decimal_text(*number, column.decimals);
  }
  if (const auto* share = std::get_if<table::Share>(&cell)) {
    return percent_text(share->value, column.decimals);
  }
  if (const auto* truth = std::get_if<bool>(&cell)) {
    return *truth ? "yes" : "no";
  }
  return printable(plain_text(cell));
}

TextGrid::TextGrid(std::span<const table::Column> columns) {
  for (std::size_t index = 0; index < columns.size(); ++index) {
    if (!columns[index].title.empty()) {
      slots_.push_back({&columns[index], index, display_width(columns[index].title), {}});
    }
  }
}

void TextGrid::add(const table::Row& row) {
  // A remainder has no keys, so its label stands in the first column that would hold one.
  std::string label = fmt::format("({} more)", with_commas(row.remainder_of));
  for (Slot& slot : slots_) {
    const table::Cell& cell = row.cells[slot.cell];
    const bool is_key = slot.column->fit != Fit::kNumber && slot.column->fit != Fit::kOptional;
    const bool labels = row.remainder_of != 0 && std::holds_alternative<table::Unknown>(cell);
    slot.texts.push_back(!labels  ? cell_text(*slot.column, cell)
                         : is_key ? std::exchange(label, {})
                                  : std::string());
    slot.width = std::max(slot.width, display_width(slot.texts.back()));
  }
}

std::size_t TextGrid::total_width(std::size_t cap) const {
  std::size_t total = 0;
  for (const Slot& slot : slots_) {
    total += (total == 0 ? 0 : kColumnGap) +
             (shrinks(slot.column->fit) ? std::min(slot.width, cap) : slot.width);
  }
  return total;
}

void TextGrid::fit(std::size_t width) {
  // Optional columns that share a JSON object go together: part of a split would mislead.
  const auto group = [](const Slot& slot) {
    return slot.column->key.substr(0, slot.column->key.find('.'));
  };
  const auto optional = [](const Slot& slot) { return slot.column->fit == Fit::kOptional; };
  while (total_width(kComfortableName) > width) {
    const auto last = std::find_if(slots_.rbegin(), slots_.rend(), optional);
    if (last == slots_.rend()) {
      break;
    }
    std::erase_if(slots_, [&, dropped = group(*last)](const Slot& slot) {
      return optional(slot) && group(slot) == dropped;
    });
  }
  std::size_t cap = std::max(width, kNarrowestName);
  while (cap > kNarrowestName && total_width(cap) > width) {
    --cap;
  }
  for (Slot& slot : slots_) {
    slot.width = shrinks(slot.column->fit) ? std::min(slot.width, cap) : slot.width;
  }
}

std::string TextGrid::join(std::span<const std::string> texts) const {
  std::string line;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    line.append(index == 0 ? 0 : kColumnGap, ' ');
    const bool right = slot.column->fit == Fit::kNumber || slot.column->fit == Fit::kOptional;
    line += right ? fmt::format("{:>{}}", texts[index], slot.width)
                  : fmt::format("{:<{}}", texts[index], slot.width);
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line;
}

std::string TextGrid::heading() const {
  std::vector<std::string> titles;
  titles.reserve(slots_.size());
  for (const Slot& slot : slots_) {
    titles.push_back(shorten_middle(slot.column->title, slot.width));
  }
  return join(titles);
}

std::vector<std::string> TextGrid::lines(std::size_t row) const {
  std::vector<std::vector<std::string>> by_line;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    std::vector<std::string> pieces = fitted(slot.texts[row], slot.column->fit, slot.width);
    by_line.resize(std::max(by_line.size(), pieces.size()),
                   std::vector<std::string>(slots_.size()));
    for (std::size_t line = 0; line < pieces.size(); ++line) {
      by_line[line][index] = std::move(pieces[line]);
    }
  }
  std::vector<std::string> joined;
  joined.reserve(by_line.size());
  for (const std::vector<std::string>& texts : by_line) {
    joined.push_back(join(texts));
  }
  return joined;
}

}  // namespace memprof::render
