#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

#include "probing/thread_ticks.h"

// Every signal with a handler, the tick included, comes to one entry. A tick blocks none of the
// program's signals, since the kernel would then give them to other threads. Yet no handler of the
// program's may run inside the agent: it might jump away, or look at the context or the stack. So
// the entry goes by where the kernel has put the signal's frame.
//
// - On a stack of the program's: it jumps to the handler, which so finds the stack, the registers
// and
//   the return address that the kernel gave.
// - On the agent's stack, below other work of the agent's: it holds the signal, blocks what the
//   handler would block, and returns to that work. A burst then ends early.
// - At the top of the agent's stack, as a tick's and an SA_ONSTACK handler's are: it takes the
// sample
//   or holds the signal. Then it builds a frame for each held signal (signal_frame.h), and returns
//   into the handlers. The last check for held signals starts again if one interrupts it.
//
// A hook that held a signal while on the agent's stack sends itself an empty tick to deliver it.
namespace memprof::agent::probing {

std::uintptr_t signal_entry();

// Has the signal kill the process, as its default action does, once the handler returns.
void die_by(const siginfo_t& info, ucontext_t& context);

// Once it is blocked again, a SIGSEGV or SIGBUS that was sent during the burst becomes pending.
void resend_deferred(ThreadTicks& ticks);

// Empty if the read faults. Faults must be guarded and unblocked.
std::optional<std::uint64_t> try_read(std::uintptr_t address);

}  // namespace memprof::agent::probing
