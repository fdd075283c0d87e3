#include "pager.h"

#include <utf8.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"

namespace memprof::browser {
namespace {

using Role = render::TextLine::Role;

// A mark shows the cursor even where reverse video does not.
constexpr std::string_view kCursorMark = "> ";
constexpr std::size_t kNarrowestLayout = 20;
constexpr std::size_t kSidewaysStep = 20;
constexpr std::size_t kMostSideways = 1000;
constexpr double kHotShare = 0.1;

// Half of a wide character becomes a space.
std::string past_columns(std::string_view text, std::size_t columns) {
  const char* at = text.data();
  std::size_t passed = 0;
  while (passed < columns && at != text.data() + text.size()) {
    const char* const start = at;
    utf8::unchecked::next(at);
    passed += display_width({start, at});
  }
  return std::string(passed - std::min(passed, columns), ' ').append(at, text.data() + text.size());
}

ScreenLine with_matches(std::string_view text, Style style, std::string_view found) {
  ScreenLine spans;
  const std::string lower = to_lower(text);
  std::size_t done = 0;
  for (std::size_t at = found.empty() ? std::string::npos : lower.find(found);
       at != std::string::npos; at = lower.find(found, done)) {
    spans.push_back({std::string(text.substr(done, at - done)), style});
    spans.push_back({std::string(text.substr(at, found.size())), Style::kFound});
    done = at + found.size();
  }
  spans.push_back({std::string(text.substr(done)), style});
  return spans;
}

}  // namespace

void Pager::show(Content content) {
  const Choices followed = was_moved_ && selected() != nullptr ? selected()->choices : Choices();
  content_ = std::move(content);
  lay_out();
  const auto same = std::ranges::find_if(lines_, [&](const Line& line) {
    return !followed.empty() && line.role == Role::kRow && facts_of(line) != nullptr &&
           facts_of(line)->choices == followed;
  });
  if (same != lines_.end() && *cursor_ != static_cast<std::size_t>(same - lines_.begin())) {
    select(static_cast<std::size_t>(same - lines_.begin()));
  }
}

void Pager::resize(ScreenSize size) {
  if (std::exchange(size_, size) != size) {
    const bool was_laid_out = !lines_.empty();
    lay_out();
    if (cursor_ && was_laid_out && was_moved_) {
      select(*cursor_);
    }
  }
}

// The cursor keeps its table and row, as far as there still are so many.
void Pager::lay_out() {
  const auto place_of = [](const Line& line) { return std::pair(line.table, line.row); };
  const auto place = cursor_ ? place_of(lines_[*cursor_]) : std::pair<std::size_t, std::size_t>();
  lines_.clear();
  cursor_.reset();
  found_.reset();
  render::lay_out_text(
      content_.document, std::max(size_.width, kNarrowestLayout) - kCursorMark.size() + left_,
      [&](const render::TextLine& line) {
        lines_.push_back({std::string(line.text), line.role, line.table, line.row});
        if (line.role == Role::kRow && facts_of(lines_.back()) != nullptr &&
            (!cursor_ || place_of(lines_.back()) <= place)) {
          cursor_ = lines_.size() - 1;
        }
      });
  top_ = std::min(top_, last_top());
}

const RowFacts* Pager::facts_of(const Line& line) const {
  const bool has_facts = line.role >= Role::kRow && line.table < content_.rows.size();
  return has_facts ? &content_.rows[line.table][line.row] : nullptr;
}

std::size_t Pager::last_top() const {
  return lines_.size() - std::min(lines_.size(), std::max<std::size_t>(size_.height, 1));
}

// Itself, or the nearest that way.
std::optional<std::size_t> Pager::row_from(std::size_t line, bool downwards) const {
  for (; line < lines_.size(); line = downwards ? line + 1 : line - 1) {
    if (lines_[line].role == Role::kRow && facts_of(lines_[line]) != nullptr) {
      return line;
    }
  }
  return std::nullopt;
}

std::span<const Pager::Line> Pager::pinned_over(std::size_t line) const {
  if (line >= lines_.size() || lines_[line].role < Role::kRow) {
    return {};
  }
  std::size_t heading = line;
  while (lines_[heading].role != Role::kHeading) {
    --heading;
  }
  std::size_t first = heading;
  while (content_.pins_titles && first > 0 && !lines_[first - 1].text.empty() &&
         3 * (heading - first + 2) <= size_.height) {
    --first;
  }
  return std::span(lines_).subspan(first, heading + 1 - first);
}

// They lie over the first lines, once they have begun to leave. They never hide the cursor, nor
// stand over the rows of the next table.
std::span<const Pager::Line> Pager::pinned() const {
  const std::span<const Line> lines = pinned_over(row_from(top_, true).value_or(top_));
  const bool have_left = !lines.empty() && lines.data() < &lines_[top_];
  const bool hide_cursor = cursor_ && *cursor_ >= top_ && *cursor_ < top_ + lines.size();
  const std::size_t below = top_ + lines.size();
  const bool head_what_follows = have_left && below < lines_.size() &&
                                 lines_[below].role >= Role::kRow &&
                                 lines_[below].table == lines.back().table;
  return head_what_follows && !hide_cursor ? lines : std::span<const Line>();
}

void Pager::select(std::size_t line) {
  cursor_ = line;
  std::size_t end = line + 1;
  while (end < lines_.size() && lines_[end].role == Role::kUnderRow) {
    ++end;
  }
  top_ = std::max(top_, end - std::min(end, size_.height));
  top_ = std::min(top_, line - std::min(pinned_over(line).size(), size_.height / 2));
}

// Text between two rows scrolls by a line at a time, so that all of it can be read.
void Pager::step(bool downwards) {
  const auto next =
      cursor_ ? row_from(downwards ? *cursor_ + 1 : *cursor_ - 1, downwards) : std::nullopt;
  const bool is_behind = cursor_ && (downwards ? *cursor_ >= top_ + size_.height : *cursor_ < top_);
  if (next && !is_behind && *next >= top_ && *next <= top_ + size_.height) {
    select(*next);
  } else {
    top_ = downwards ? std::min(top_ + 1, last_top()) : top_ - std::min<std::size_t>(top_, 1);
  }
}

// The cursor goes to the last row in view if the end is, and else to the first.
void Pager::scroll_to(std::size_t top, bool downwards) {
  const bool is_at_end = downwards && top > last_top();
  top_ = std::min(top, last_top());
  const auto last = row_from(lines_.size() - 1, false);
  const auto first = is_at_end ? last : row_from(top_ + pinned_over(top_).size(), true);
  cursor_ = first ? first : last;
}

bool Pager::move(char32_t key) {
  const std::size_t page = std::max<std::size_t>(size_.height, 3) - 2;
  switch (key) {
    case kKeyUp:
    case kKeyDown:
      step(key == kKeyDown);
      break;
    case kKeyPageUp:
      scroll_to(top_ - std::min(top_, page), false);
      break;
    case kKeyPageDown:
    case ' ':
      scroll_to(top_ + page, true);
      break;
    case kKeyHome:
    case kKeyEnd:
      scroll_to(key == kKeyEnd ? SIZE_MAX : 0, key == kKeyEnd);
      break;
    case '<':
    case '>':
      left_ = key == '>' ? std::min(left_ + kSidewaysStep, kMostSideways)
                         : left_ - std::min(left_, kSidewaysStep);
      lay_out();
      break;
    case kKeyTab:
    case kKeyBackTab:
    case 'H':
      go_to_hot_row(key == 'H' ? 0 : key == kKeyTab ? 1 : -1);
      break;
    default:
      return false;
  }
  was_moved_ = key != kKeyHome;
  found_.reset();
  return true;
}

void Pager::go_to_hot_row(int step) {
  std::vector<std::size_t> hot;
  for (auto line = row_from(0, true); line; line = row_from(*line + 1, true)) {
    const RowFacts& facts = *facts_of(lines_[*line]);
    if (facts.heat != 0 && !facts.choices.empty()) {
      hot.push_back(*line);
    }
  }
  if (hot.empty()) {
    return;
  }
  std::ranges::stable_sort(hot, std::greater(),
                           [&](std::size_t line) { return facts_of(lines_[line])->heat; });
  const auto now = std::ranges::find(hot, cursor_);
  const std::ptrdiff_t next =
      step == 0 || now == hot.end() ? 0 : (now - hot.begin() + step + std::ssize(hot));
  const std::size_t line = hot[static_cast<std::size_t>(next) % hot.size()];
  if (line < top_ || line + 2 >= top_ + size_.height) {
    top_ = std::min(line - std::min(line, size_.height / 2), last_top());
  }
  select(line);
}

bool Pager::find(std::string_view text) {
  const std::string wanted = to_lower(text);
  const auto has_it = [&](std::string_view where) {
    return to_lower(where).find(wanted) != std::string::npos;
  };
  const std::size_t start = found_.value_or(cursor_.value_or(top_));
  for (std::size_t count = 1; count <= lines_.size(); ++count) {
    const std::size_t line = (start + count) % lines_.size();
    const RowFacts* const facts = facts_of(lines_[line]);
    const bool is_in_name =
        lines_[line].role == Role::kRow && facts != nullptr && has_it(facts->whole_text);
    if (!is_in_name && !has_it(lines_[line].text)) {
      continue;
    }
    found_ = line;
    was_moved_ = true;
    if (line < top_ + pinned_over(top_).size() || line >= top_ + size_.height) {
      top_ = std::min(line - std::min(line, size_.height / 2), last_top());
    }
    cursor_ = facts != nullptr ? row_from(line, false) : cursor_;
    return true;
  }
  return false;
}

std::vector<ScreenLine> Pager::draw(std::string_view found_text) const {
  const std::string found = to_lower(found_text);
  const std::string no_mark(kCursorMark.size(), ' ');
  const std::span<const Line> above = pinned();
  std::vector<ScreenLine> screen(size_.height);
  for (std::size_t place = 0; place < screen.size() && top_ + place < lines_.size(); ++place) {
    const std::size_t index = place < above.size()
                                  ? static_cast<std::size_t>(&above[place] - lines_.data())
                                  : top_ + place;
    const Line& line = lines_[index];
    const RowFacts* const facts = facts_of(line);
    const Style style = index == cursor_ ? Style::kReversed
                        : line.role == Role::kTitle || line.role == Role::kHeading ? Style::kStrong
                        : facts == nullptr                                         ? Style::kPlain
                        : line.role == Role::kUnderRow                             ? Style::kDetail
                        : facts->heat >= kHotShare                                 ? Style::kHot
                                                                                   : Style::kPlain;
    screen[place] = with_matches(
        std::string(index == cursor_ ? kCursorMark : no_mark) + past_columns(line.text, left_),
        style, found);
  }
  return screen;
}

std::string Pager::position() const {
  return last_top() == 0 ? ""
                         : fmt::format("{}-{} of {}", top_ + 1,
                                       std::min(top_ + size_.height, lines_.size()), lines_.size());
}

}  // namespace memprof::browser
