#pragma once

#include "runtime/kernel_signals.h"

namespace memprof::agent::probing {

// Whether Go's runtime is setting this action. Go asks the kernel itself for the alternate stack,
// so it takes the agent's for its own, and aborts if its handler runs anywhere else.
bool is_go_action(const KernelAction& action);

// Go also forks and execs by raw system calls, so its children go without the agent, and SIGCHLD
// is the first that is seen of them.
void report_child_of_go(const siginfo_t& info);

}  // namespace memprof::agent::probing
