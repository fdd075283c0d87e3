#pragma once

#include <csignal>
#include <cstdint>

#include "probing/thread_ticks.h"

// The kernel's alternate stack is always the agent's, so that a tick never touches a stack of the
// program's, however small. The program's own is kept here, and its signals are moved onto it.
namespace memprof::agent::probing {

// Where the alternate stack begins: it is the guest stack and, above that, the agent's own.
inline std::uintptr_t alternate_stack_base(const ThreadState& thread) {
  return thread.guest_stack_top() - kGuestStackBytes;
}

bool take_alternate_stack(ThreadState& thread);
// False if the kernel still has the agent's.
bool give_back_alternate_stack(ThreadState& thread);

// sigaltstack, as the program expects it. Gives the kernel's result.
long exchange_program_stack(const stack_t* stack, stack_t* old);

inline bool has_program_stack(const ThreadTicks& ticks) { return ticks.program_stack.ss_size != 0; }
bool is_on_program_stack(const ThreadTicks& ticks, std::uintptr_t stack_pointer);

}  // namespace memprof::agent::probing
