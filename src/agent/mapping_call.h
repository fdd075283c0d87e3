#pragma once

#include <sys/mman.h>

#include <atomic>

namespace memprof::agent {

// Marks a thread from before a call that maps memory until the address map has heard of the result.
// A tick that falls in a system call is delivered as the call returns, so its burst can reach the
// new mapping while the map still has the old one.
class MappingCall {
 public:
  MappingCall() { mark(true); }
  // Private anonymous memory in a free place needs no mark: an old name there is already in doubt.
  explicit MappingCall(int mmap_flags) {
    mark((mmap_flags & (MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED)) != (MAP_PRIVATE | MAP_ANONYMOUS));
  }
  MappingCall(const MappingCall&) = delete;
  MappingCall& operator=(const MappingCall&) = delete;
  ~MappingCall() { mark(false); }

  static bool is_under_way() { return is_marked; }

 private:
  static void mark(bool value) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    is_marked = value;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  static constinit inline thread_local bool is_marked = false;
};

}  // namespace memprof::agent
