#pragma once

#include <sys/resource.h>
#include <sys/types.h>

// A program that limits or locks its own memory gets what it would without the agent. The kernel's
// RLIMIT_AS and RLIMIT_DATA are higher than the program's by what the agent has mapped, and
// mlockall passes over the agent's mappings.
namespace memprof::agent {

// prlimit and mlockall as the program expects them. They give the kernel's result.
long exchange_limit(pid_t pid, int resource, const rlimit* limit, rlimit* old);
long lock_all_memory(int flags);

// Before the agent's memory grows.
void make_room_in_limits();
// For a process that is to run another program, or zero for this one: the limits as they were
// asked.
void pass_on_limits(pid_t pid);

bool locks_future_mappings();

}  // namespace memprof::agent
