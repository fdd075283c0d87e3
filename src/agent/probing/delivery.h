#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

#include "probing/thread_ticks.h"

// Where a signal goes that the kernel has given to the agent in the program's place.
namespace memprof::agent::probing {

// A signal handler. It ends with a jump to the program's, which so finds the stack, the registers
// and the return address that the kernel would have given it.
std::uintptr_t signal_entry();

// Has the signal kill the process, as its default action does, once the handler returns.
void die_by(const siginfo_t& info, ucontext_t& context);

// With both blocked again: a SIGSEGV or SIGBUS that was sent during the burst becomes pending.
void resend_deferred(ThreadTicks& ticks, const ucontext_t& interrupted);

// Empty if the read faults. Faults must be guarded and unblocked.
std::optional<std::uint64_t> try_read(std::uintptr_t address);

}  // namespace memprof::agent::probing
