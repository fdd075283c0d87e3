#pragma once

#include "probing/kernel_signals.h"
#include "probing/thread_ticks.h"

// Each thread's CPU-time timer, and the handler of its signal.
namespace memprof::agent::probing {

void stop_ticks(ThreadTicks& ticks);

// The action that the tick's has displaced. It gets every such signal that is not a tick.
long exchange_displaced_action(const Action* action, Action* old);

}  // namespace memprof::agent::probing
