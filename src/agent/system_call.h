#pragma once

#include <cstddef>
#include <cstdint>

#include "memprof/freestanding/system_call.h"

// Every system call that the agent makes on its own account goes through here and not through
// libc: errno is left alone, nothing is a cancellation point or interposed, and a call that the
// program's seccomp filter would punish is never made. seccomp.cpp lists the calls.
namespace memprof::agent {

using freestanding::system_call;

inline constexpr std::uintptr_t kSmallestPageBytes = 4096;

inline bool may_call(long number) {
  return !freestanding::forbidden_calls[number].load(std::memory_order_relaxed);
}

// One that the program asked for, which its own filter is to judge.
template <typename... Arguments>
long program_call(long number, Arguments... arguments) {
  return freestanding::system_call_words(number, freestanding::system_call_word(arguments)...);
}

inline bool failed(long result) { return result < 0 && result > -4096; }

template <typename Value>
Value* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline std::uintptr_t address_of(const volatile void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// Whether the kernel could read these bytes, and so would not answer a call with EFAULT. It is true
// where a filter forbids asking.
inline bool kernel_can_read(const void* start, std::size_t bytes) {
  // rt_sigprocmask copies its argument in before it finds that the operation is not valid.
  constexpr std::uintptr_t kWord = sizeof(std::uint64_t);
  const std::uintptr_t last = address_of(start) + bytes - 1;
  for (std::uintptr_t page = address_of(start) / kSmallestPageBytes;
       page <= last / kSmallestPageBytes; ++page) {
    if (page == 0 ||
        system_call(SYS_rt_sigprocmask, -1, page * kSmallestPageBytes, nullptr, kWord) == -EFAULT) {
      return false;
    }
  }
  return last >= address_of(start);
}

}  // namespace memprof::agent
