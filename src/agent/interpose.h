#pragma once

#include <atomic>
#include <cerrno>

#include "lifecycle.h"
#include "loader/loaded_objects.h"
#include "runtime/system_call.h"
#include "session.h"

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
    Function* const function = found();
    return function != nullptr ? function : find();
  }

  // Null until get() has been called.
  Function* found() const { return function_.load(kRelaxed); }

  template <typename... Arguments>
  auto operator()(Arguments... arguments) {
    return get()(arguments...);
  }

 private:
  [[gnu::noinline, gnu::cold]] Function* find() {
    auto* const function = reinterpret_cast<Function*>(definition_after_agent(name_));
    function_.store(function, kRelaxed);
    return function;
  }

  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

// For a hook that does a function's work in place of libc, and so would also pass by any library
// that wraps it. The agent stays out of a process that has one (channel/code_scan.h). There, the
// call goes on as it came: every argument register is kept, and a tail call leaves those on the
// stack.
#if defined(__x86_64__)
#define MEMPROF_REGISTERS(type) type a, type b, type c, type d, type e, type f
#else
#define MEMPROF_REGISTERS(type) type a, type b, type c, type d, type e, type f, type g, type h
#endif

#define MEMPROF_STAND_IN(name, function)                                       \
  MEMPROF_INTERPOSE long hook_##name(MEMPROF_REGISTERS(long)) asm(#name);      \
  long hook_##name(MEMPROF_REGISTERS(long)) {                                  \
    static constinit Next<decltype(hook_##name)> next{#name};                  \
    if (!ensure_started() && !session().was_at_work) {                         \
      return next(MEMPROF_REGISTERS());                                        \
    }                                                                          \
    void* const own = reinterpret_cast<void*>(function);                       \
    return reinterpret_cast<decltype(&hook_##name)>(own)(MEMPROF_REGISTERS()); \
  }

// From the kernel's way of failing to libc's.
inline long with_errno(long result) {
  if (failed(result)) {
    errno = static_cast<int>(-result);
    return -1;
  }
  return result;
}

}  // namespace memprof::agent
