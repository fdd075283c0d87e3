#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <type_traits>

#if !defined(__x86_64__) && !defined(__aarch64__)
#include <unistd.h>
#endif

// System calls that go through no library: they keep errno, are no cancellation points, and cannot
// be interposed. A failure is a negated errno.
namespace memprof::freestanding {

inline long system_call_words(long number, long a = 0, long b = 0, long c = 0, long d = 0,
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
#elif defined(__aarch64__)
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
#else
  const int saved = errno;
  const long result = ::syscall(number, a, b, c, d, e, f);
  const long outcome = result == -1 ? -errno : result;
  errno = saved;
  return outcome;
#endif
}

template <typename Argument>
long system_call_word(Argument argument) {
  if constexpr (std::is_null_pointer_v<Argument>) {
    return 0;
  } else if constexpr (std::is_pointer_v<Argument>) {
    return reinterpret_cast<long>(argument);
  } else {
    return static_cast<long>(argument);
  }
}

// By number: the calls that a profiled program's seccomp filter would punish. Its agent sets them.
inline constexpr long kSystemCallLimit = 512;
inline std::atomic<bool> forbidden_calls[kSystemCallLimit];

template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
  if (forbidden_calls[number].load(std::memory_order_relaxed)) {
    return -EPERM;
  }
  return system_call_words(number, system_call_word(arguments)...);
}

}  // namespace memprof::freestanding
