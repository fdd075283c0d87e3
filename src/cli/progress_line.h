#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "memprof/base/parallel.h"
#include "memprof/cli/command.h"

namespace memprof::cli {

// One line on a terminal's standard error that says how long work is going. Quick work shows none.
class ProgressLine {
 public:
  explicit ProgressLine(const Context& context);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { end(); }

  // Empty off a terminal. It refers to this object.
  Progress listener();
  // Puts `text` on the line at once. Only for a terminal.
  void show(std::string_view text);
  // Erases the line for good. Call it before printing anything else.
  void end();

 private:
  using Clock = std::chrono::steady_clock;

  void update(std::string_view step, std::uint64_t done, std::uint64_t total);

  const Context& context_;
  Clock::time_point next_update_;
  bool shown_ = false;
};

}  // namespace memprof::cli
