#pragma once

#include <cerrno>

// What the files that interpose libc's functions share.
namespace memprof::agent {

// Each looks up the next definitions that a signal handler or a vfork child might come to need.
void find_exec_definitions();
void find_system_definitions();

// From the kernel's way of failing to libc's.
inline long with_errno(long result) {
  if (result < 0 && result > -4096) {
    errno = static_cast<int>(-result);
    return -1;
  }
  return result;
}

}  // namespace memprof::agent
