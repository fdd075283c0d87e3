#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace memprof::agent {

namespace probing {
struct ThreadTicks;
}

// Room for the frames of many signals that arrive together. It costs nothing until it is touched.
inline constexpr std::size_t kOwnStackBytes = 256 * 1024;
// Below it, for the handlers of a runtime that has taken the alternate stack for its own.
inline constexpr std::size_t kGuestStackBytes = 64 * 1024;

// What the agent keeps for a thread, just above the agent's stack for that thread (own_stack.h). It
// is not in thread-local storage, which libc takes out of the thread's stack. It is never unmapped:
// the next new thread takes over that of one that has ended.
struct alignas(64) ThreadState {
  ThreadState* next = nullptr;
  std::atomic<bool> in_use = false;
  std::uint32_t tid = 0;
  std::uint32_t creator_tid = 0;
  // Zero where they are not known. A stack may be a little smaller or larger than this.
  std::uintptr_t stack_low = 0;
  std::uintptr_t stack_high = 0;
  int destructor_rounds = 0;
  probing::ThreadTicks* ticks = nullptr;

  // For the new thread, from its creator.
  void* routine = nullptr;
  void* argument = nullptr;
  std::size_t stack_bytes = 0;

  std::uintptr_t own_stack_top() const { return reinterpret_cast<std::uintptr_t>(this); }
  std::uintptr_t guest_stack_top() const { return own_stack_top() - kOwnStackBytes; }
  bool own_stack_holds(std::uintptr_t address) const {
    return address - guest_stack_top() < kOwnStackBytes;
  }
};

// Null in a thread that the agent has not registered, or that has ended.
extern constinit thread_local ThreadState* current_thread;

inline bool is_on_own_stack() {
  return current_thread != nullptr &&
         current_thread->own_stack_holds(
             reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
}

// The head of the list of all, used or not. It only ever grows.
ThreadState* first_thread();

std::uint32_t own_tid();

void start_first_thread();

// For a thread that is about to be created. Null if there is no memory.
ThreadState* reserve_thread();
void release_thread(ThreadState& thread);
// On the new thread, first of all.
// The routine's frames will lie below `routine_stack_top`.
void begin_thread(ThreadState& thread, std::uintptr_t routine_stack_top);

// In the child of a fork, whose only thread is the calling one.
void forget_other_threads();

// Whether another thread may be using the process's table of descriptors.
void note_new_thread();
bool may_have_other_threads();

}  // namespace memprof::agent
