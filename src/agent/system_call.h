#pragma once

#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

// Every system call that the agent makes on its own account goes through here and not through
// libc: errno is left alone, nothing is a cancellation point or interposed, and a call that the
// program's seccomp filter would punish is never made.
namespace memprof::agent {

// Gives the result, or minus the error number. For calls made on the program's behalf.
inline long unchecked_system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0,
                                  long e = 0, long f = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#else
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
#endif
}

inline constexpr long kSystemCallLimit = 512;

bool may_call(long number);
void forbid_call(long number);

template <typename Argument>
long as_register(Argument argument) {
  if constexpr (std::is_null_pointer_v<Argument>) {
    return 0;
  } else if constexpr (std::is_pointer_v<Argument>) {
    return reinterpret_cast<long>(argument);
  } else {
    return static_cast<long>(argument);
  }
}

// Gives the result, or minus the error number: EPERM for a forbidden call.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
  constexpr long kNotPermitted = -1;
  return may_call(number) ? unchecked_system_call(number, as_register(arguments)...)
                          : kNotPermitted;
}

inline bool failed(long result) { return result < 0 && result > -4096; }

// Private zeroed memory that costs nothing until it is touched, or null.
void* map_memory(std::size_t bytes);
void unmap_memory(void* memory, std::size_t bytes);

}  // namespace memprof::agent
