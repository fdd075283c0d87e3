#pragma once

#include <atomic>

// Marks a function that takes the place of libc's, or of an allocator's. Nothing else is exported.
#define MEMPROF_INTERPOSE extern "C" __attribute__((visibility("default")))

namespace memprof::agent {

// The definition that the program would have used without the agent, or null. Keeps errno.
// It takes the loader's lock, and calls malloc if there is no such symbol.
void* find_next_definition(const char* name);

// Declare one as `constinit Next<int(int)> next_close{"close"};`, and call it like the function.
// Call get() at start-up too (hooks.h), since a hook may run where the loader's lock is not safe.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      function = reinterpret_cast<Function*>(find_next_definition(name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return get()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace memprof::agent
