#pragma once

#include "probing/thread_ticks.h"
#include "runtime/kernel_signals.h"

// Each thread's CPU-time timer, and the handler of its signal.
namespace memprof::agent::probing {

void stop_ticks(ThreadTicks& ticks);

// For the tick's signal. Both are false if it is not the agent's, and so is for displaced_handler.
bool take_tick(ThreadTicks& ticks, const siginfo_t& info, ucontext_t& interrupted);
// Where there can be no sample: its CPU time goes to the next one.
bool put_off_tick(const siginfo_t& info);
// Zero if there is none to run.
std::uintptr_t displaced_handler(const siginfo_t& info, ucontext_t& context);

// The tick's own signal, and those whose handlers do not go through the agent.
SignalSet blocked_in_ticks();

// One that takes no sample.
bool can_send_empty_tick();
void send_empty_tick();

// The action that the tick's has displaced. It gets every such signal that is not a tick.
long exchange_displaced_action(const KernelAction* action, KernelAction& old);

}  // namespace memprof::agent::probing
