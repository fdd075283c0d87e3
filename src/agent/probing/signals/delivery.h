#pragma once

#include <ucontext.h>

#include <cstdint>

#include "probing/thread_ticks.h"

// Every signal with a handler, the tick included, comes to one entry. A tick blocks none of the
// program's signals, since the kernel would then give them to other threads. Yet no handler of the
// program's may run inside the agent: it might jump away, or look at the context or the stack. So
// the entry goes by where the kernel has put the signal's frame.
//
// - On a stack of the program's: it jumps to the handler, which finds the stack, the registers and
//   the return address that the kernel gave.
// - On the agent's stack, below other work of the agent's: it holds the signal, blocks what the
//   handler would block, and returns to that work. A burst then ends early.
// - At the top of the agent's stack, as for a tick or an SA_ONSTACK handler: it takes the sample or
//   holds the signal. Then it builds a frame for each held signal, and returns into the handlers.
//
// A signal could come between the last check for held signals and the rt_sigreturn after it, and be
// left waiting. So one that interrupts those instructions moves the thread back to the check, as in
// a restartable sequence. A hook that held a signal while on the agent's stack has no frame to
// return from, so it sends itself an empty tick.
namespace memprof::agent::probing {

std::uintptr_t signal_entry();

// Has the signal kill the process, as its default action does, once the handler returns.
void die_by(const siginfo_t& info, ucontext_t& context);

// Once it is blocked again, a SIGSEGV or SIGBUS that was sent during the burst becomes pending.
void resend_deferred(ThreadTicks& ticks);

}  // namespace memprof::agent::probing
