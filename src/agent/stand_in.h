#pragma once

#include "interpose.h"
#include "lifecycle.h"
#include "session.h"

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
