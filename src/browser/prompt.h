#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "terminal.h"

namespace memprof::browser {

// One line that the user is typing.
class Prompt {
 public:
  enum class State : std::uint8_t { kTyping, kAccepted, kAbandoned };

  Prompt(std::string label, std::function<void(const std::string&)> accept)
      : label_(std::move(label)), accept_(std::move(accept)) {}

  State take(char32_t key);
  void accept() const;
  // The end of it, if it is longer than `width`.
  ScreenLine line(std::size_t width) const;

 private:
  std::string label_;
  std::function<void(const std::string&)> accept_;
  std::u32string typed_;
};

}  // namespace memprof::browser
