#include "prompt.h"

#include <utf8.h>

#include <iterator>

#include "memprof/base/text.h"

namespace memprof::browser {
namespace {

constexpr char32_t kClearLine = 'U' & 0x1f;

std::string utf8_of(std::u32string_view text) {
  std::string bytes;
  utf8::unchecked::utf32to8(text.begin(), text.end(), std::back_inserter(bytes));
  return bytes;
}

}  // namespace

Prompt::State Prompt::take(char32_t key) {
  if (key == kKeyEnter && !trim(utf8_of(typed_)).empty()) {
    return State::kAccepted;
  }
  if (key == kKeyEnter || key == kKeyEscape || (key == kKeyBackspace && typed_.empty())) {
    return State::kAbandoned;
  }
  if (key == kKeyBackspace) {
    typed_.pop_back();
  } else if (key == kClearLine) {
    typed_.clear();
  } else if (key >= ' ' && key < kKeyUp) {
    typed_ += key;
  }
  return State::kTyping;
}

void Prompt::accept() const { accept_(utf8_of(typed_)); }

ScreenLine Prompt::line(std::size_t width) const {
  std::u32string_view shown = typed_;
  shown.remove_prefix(shown.size() - std::min(shown.size(), width));
  while (!shown.empty() && label_.size() + display_width(printable(utf8_of(shown))) >= width) {
    shown.remove_prefix(1);
  }
  return {{label_, Style::kStrong}, {printable(utf8_of(shown))}};
}

}  // namespace memprof::browser
