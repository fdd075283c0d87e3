#pragma once

#include <cstdint>

// A debugger stops at every fault, also at those that a burst makes and recovers from. So a process
// that is being traced has ticks and no bursts.
namespace memprof::agent::probing {

void note_tick_for_tracer(std::uint64_t time, std::uint64_t cpu_time_ns);
// Before a tick may fault. True if it read /proc, which disturbs the caches.
bool look_for_tracer();
bool is_traced();
// In the child of a fork.
void forget_tracer();

}  // namespace memprof::agent::probing
