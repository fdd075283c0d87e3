#pragma once

#include <cerrno>

#include "system_call.h"

// What the files that interpose libc's functions share.
namespace memprof::agent {

// Each looks up its file's next definitions at start-up. A look-up takes the loader's lock, which
// a signal handler or a vfork child must not, nor a thread that a library's constructor waits for.
void find_exec_definitions();
void find_shell_definitions();
void find_system_definitions();
void find_thread_definitions();

// From the kernel's way of failing to libc's.
inline long with_errno(long result) {
  if (failed(result)) {
    errno = static_cast<int>(-result);
    return -1;
  }
  return result;
}

}  // namespace memprof::agent
