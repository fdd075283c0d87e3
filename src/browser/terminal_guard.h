#pragma once

#include <string_view>

namespace memprof::browser {

// While this lives, a signal that would end the process first puts the terminal back: it restores
// the modes that standard output has now, and writes `reset`. ncurses does that only for two
// signals, and not safely. Make this before ncurses starts, which then leaves those two alone.
class TerminalGuard {
 public:
  explicit TerminalGuard(std::string_view reset);
  TerminalGuard(const TerminalGuard&) = delete;
  TerminalGuard& operator=(const TerminalGuard&) = delete;
  ~TerminalGuard();
};

}  // namespace memprof::browser
