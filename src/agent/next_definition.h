#pragma once

#include <atomic>

#include "loaded_objects.h"

// Marks a function that takes the place of libc's, or of an allocator's. Nothing else is exported.
#define MEMPROF_INTERPOSE extern "C" __attribute__((visibility("default")))

namespace memprof::agent {

// The function that the program would have called without the agent, found when it is first needed.
// Declare one as `constinit Next<int(int)> next_close{"close"};`, and call it like the function.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  // Null if there is none.
  Function* get() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      function = reinterpret_cast<Function*>(definition_after_agent(name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

  // Null until get() has been called.
  Function* found() const { return function_.load(std::memory_order_relaxed); }

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return get()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace memprof::agent
