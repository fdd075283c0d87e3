#pragma once

#include "probing/kernel_signals.h"

namespace memprof::agent::probing {

// Whether Go's runtime is setting this action. Go asks the kernel itself for the alternate stack,
// so it takes the agent's for its own, and aborts if its handler runs anywhere else.
bool is_go_action(const Action& action);

}  // namespace memprof::agent::probing
