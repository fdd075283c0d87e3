#pragma once

#include <atomic>
#include <cerrno>

#include "loader/loaded_objects.h"
#include "runtime/system_call.h"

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
    Function* function = function_.load(kRelaxed);
    if (function == nullptr) [[unlikely]] {
      function = reinterpret_cast<Function*>(definition_after_agent(name_));
      function_.store(function, kRelaxed);
    }
    return function;
  }

  // Null until get() has been called.
  Function* found() const { return function_.load(kRelaxed); }

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return get()(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

// From the kernel's way of failing to libc's.
inline long with_errno(long result) {
  if (failed(result)) {
    errno = static_cast<int>(-result);
    return -1;
  }
  return result;
}

}  // namespace memprof::agent
