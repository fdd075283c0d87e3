#include "progress_line.h"

#include <ostream>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"

namespace memprof::cli {
namespace {

constexpr std::chrono::milliseconds kQuietTime{300};
constexpr std::chrono::milliseconds kUpdateInterval{100};
constexpr std::string_view kEraseLine = "\r\x1b[K";

}  // namespace

ProgressLine::ProgressLine(const Context& context)
    : context_(context), next_update_(Clock::now() + kQuietTime) {}

Progress ProgressLine::listener() {
  if (!context_.err_is_terminal) {
    return {};
  }
  return [this](std::string_view step, std::uint64_t done, std::uint64_t total) {
    update(step, done, total);
  };
}

void ProgressLine::update(std::string_view step, std::uint64_t done, std::uint64_t total) {
  if (const auto now = Clock::now(); now >= next_update_) {
    next_update_ = now + kUpdateInterval;
    show(fmt::format("{}, {}", step,
                     total == 0 ? size_text(done) : fmt::format("{}%", 100 * done / total)));
  }
}

void ProgressLine::show(std::string_view text) {
  shown_ = true;
  context_.err << fmt::format("{}memprof: {}", kEraseLine, text) << std::flush;
}

void ProgressLine::end() {
  next_update_ = Clock::time_point::max();
  if (std::exchange(shown_, false)) {
    context_.err << kEraseLine << std::flush;
  }
}

}  // namespace memprof::cli
