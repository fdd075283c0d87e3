#pragma once

#include <ucontext.h>

#include <cstdint>

#include "probing/thread_ticks.h"

namespace memprof::agent::probing {

// Once, before the first tick.
void prepare_bursts();

// For the tick's handler: runs ahead if that is due and safe, and sends the tick with what it
// found.
void sample(ThreadTicks& ticks, const ucontext_t& interrupted, std::uint64_t cpu_time_ns);

}  // namespace memprof::agent::probing
