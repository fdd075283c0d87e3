#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace memprof::browser {

// A character, or past the last of those, one of these.
enum Key : char32_t {
  kKeyUp = 0x110000,
  kKeyDown,
  kKeyLeft,
  kKeyRight,
  kKeyPageUp,
  kKeyPageDown,
  kKeyHome,
  kKeyEnd,
  kKeyEnter,
  kKeyBackspace,
  kKeyEscape,
  kKeyTab,
  kKeyBackTab,
  kKeyHelp,
  kKeyQuit,    // Ctrl-C, or the terminal has gone
  kKeyRedraw,  // the key has no other meaning
};

enum class Style : std::uint8_t { kPlain, kStrong, kHot, kDetail, kReversed, kFound };

struct Span {
  std::string text;  // printable UTF-8
  Style style = Style::kPlain;
};

// What does not fit is cut. The last span's style, if it is reversed, goes on to the edge.
using ScreenLine = std::vector<Span>;

struct ScreenSize {
  std::size_t width = 0;
  std::size_t height = 0;

  bool operator==(const ScreenSize&) const = default;
};

// The whole screen and the keyboard, for as long as this lives. Only one may.
class Terminal {
 public:
  // Throws Error.
  Terminal();
  ~Terminal();

  ScreenSize size() const;
  // With `is_typing`, the cursor shows at the end of the last line.
  void draw(const std::vector<ScreenLine>& screen, bool is_typing) const;
  // Nothing if the time ran out, or `wake_fd` became readable first.
  std::optional<char32_t> read_key(int wake_fd, std::chrono::milliseconds patience) const;

 private:
  struct Session;

  std::unique_ptr<Session> session_;
};

}  // namespace memprof::browser
