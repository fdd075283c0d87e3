#pragma once

#include <cerrno>

#include "system_call.h"

// What the files that interpose libc's functions share.
namespace memprof::agent {

// In the child of a fork, where another thread may have been inside system or popen.
void forget_parents_shells();

// The last call that the thread made through libc's syscall(), whose code does not show the number.
struct CallInFlight {
  std::uintptr_t function = 0;
  long number = 0;
};
inline constinit thread_local CallInFlight call_in_flight;

// From the kernel's way of failing to libc's.
inline long with_errno(long result) {
  if (failed(result)) {
    errno = static_cast<int>(-result);
    return -1;
  }
  return result;
}

}  // namespace memprof::agent
