#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "probing/thread_ticks.h"

// The kernel's alternate stack is always the agent's, so that a tick never touches a stack of the
// program's, however small. The program's own is kept here, and its signals are moved onto it.
namespace memprof::agent::probing {

bool take_alternate_stack(ThreadTicks& ticks);
// False if the kernel still has the agent's.
bool give_back_alternate_stack(ThreadTicks& ticks);

// sigaltstack, as the program expects it. Gives the kernel's result.
long exchange_program_stack(const stack_t* stack, stack_t* old);

bool is_on_program_stack(const ThreadTicks& ticks, std::uintptr_t stack_pointer);

struct FrameMove {
  std::ptrdiff_t distance = 0;
  bool fits = true;
};

// Copies the signal frame that starts at `frame`, of a handler that asked for SA_ONSTACK, to where
// the kernel would have put it without the agent.
FrameMove move_signal_frame(std::uintptr_t frame, const ucontext_t& context);

}  // namespace memprof::agent::probing
