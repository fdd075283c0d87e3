#pragma once

namespace memprof::agent {

// What the agent cannot see of a program's work.
struct UnseenCalls {
  // Instructions of its own for system calls that the agent must not miss (channel/inquiry.h). It
  // is false if the user insists.
  bool to_kernel = false;
  // An allocator's own functions that release a block, such as jemalloc's sdallocx.
  bool to_allocator = false;
};

// In the program and the libraries that have been loaded since the last call. It takes the loader's
// lock.
UnseenCalls examine_new_code();

// Whether the thread's last dlopen had RTLD_DEEPBIND, which binds libraries straight to libc.
extern constinit thread_local bool is_binding_deeply;

}  // namespace memprof::agent
