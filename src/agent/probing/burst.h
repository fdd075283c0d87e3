#pragma once

#include <ucontext.h>

#include <cstdint>

#include "probing/thread_ticks.h"

// What a tick does. Every tick samples the thread's registers, and one in each group also has a
// burst (runahead/runahead.h). For that it unblocks SIGSEGV and SIGBUS, runs ahead, walks the call
// chain and blocks them again. Only then does it read /proc, which would have disturbed the caches.
// It sends the mappings that the burst met, then the deferred blocks, and last the samples, so the
// recorder always has an address's name before the address.
namespace memprof::agent::probing {

// Once, before the first tick.
void prepare_bursts();

// For the tick's handler: runs ahead if that is due and safe, and sends the tick with what it
// found.
void sample(ThreadTicks& ticks, const ucontext_t& interrupted, std::uint64_t cpu_time_ns);

}  // namespace memprof::agent::probing
