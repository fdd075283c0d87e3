#pragma once

#include <csignal>
#include <initializer_list>
#include <vector>

#include "memprof/runahead/runahead.h"

// What the agent does for the run-ahead library, done plainly.
namespace memprof::runahead {

inline constexpr greg_t kTrapFlag = 0x100;

// It may read any page. Its thresholds call every load a hit, and it sets no limit on time.
Environment plain_environment();

// Zeroed memory, with a page that faults on each side.
class Mapping {
 public:
  explicit Mapping(std::size_t size, int extra_flags = 0);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  template <typename T = std::uint8_t>
  T* data() const {
    return static_cast<T*>(start_);
  }
  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(start_); }
  bool contains(std::uint64_t other) const { return other - address() < size_; }

 private:
  void* start_;
  std::size_t size_;
};

// Handles signals on a stack of their own, while it lives. A burst's own faults are resumed.
class SignalCatcher {
 public:
  using Handler = void (*)(int signal, ucontext_t& context);

  SignalCatcher(std::initializer_list<int> signals, Handler handler);
  SignalCatcher(const SignalCatcher&) = delete;
  SignalCatcher& operator=(const SignalCatcher&) = delete;
  ~SignalCatcher();

 private:
  Mapping stack_;
  stack_t old_stack_{};
  std::vector<std::pair<int, struct sigaction>> old_actions_;
};

// A general register, by its number in an instruction.
greg_t& register_in(ucontext_t& context, unsigned number);

}  // namespace memprof::runahead
