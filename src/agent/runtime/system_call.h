#pragma once

#include <linux/futex.h>
#include <sys/auxv.h>

#include <cstddef>
#include <cstdint>
#include <ctime>

#include "memprof/freestanding/hash.h"
#include "memprof/freestanding/system_call.h"
#include "memprof/freestanding/text.h"

// Every system call that the agent makes on its own account goes through here and not through
// libc: errno is left alone, nothing is a cancellation point or interposed, and a call that the
// program's seccomp filter would punish is never made. seccomp.cpp lists the calls.
namespace memprof::agent {

using freestanding::append_text;
using freestanding::kHashMultiplier;
using freestanding::mix_hash;
using freestanding::system_call;

inline constexpr auto kRelaxed = std::memory_order_relaxed;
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

inline std::size_t whole_pages(std::size_t bytes) {
  const std::size_t page_bytes = getauxval(AT_PAGESZ);
  return (bytes + page_bytes - 1) & ~(page_bytes - 1);
}

// For a loop that waits on another thread. Fewer filters forbid futex than nanosleep.
inline constexpr long kPauseNs = 100'000;
inline void pause_briefly() {
  constexpr timespec kPause{.tv_nsec = kPauseNs};
  const std::uint32_t never_changes = 0;
  system_call(SYS_futex, &never_changes, FUTEX_WAIT_PRIVATE, 0, &kPause);
}

// Whether the kernel could read these bytes, and so would not answer a call with EFAULT. It is true
// where a filter forbids asking. A hook has to ask, since it may run with no handler of the agent's
// installed. A tick has one, and so just tries the read (runahead/guarded.h).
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
