#pragma once

#include <csignal>

#include "probing/signals/dispositions.h"

// The kernel gives a signal for the process to its first thread, unless that blocks it. But the
// signal waits in a queue that all threads share, and another thread that takes a tick while the
// first is still waking up takes the signal too. The agent sends such a signal on.
namespace memprof::agent::probing {

// Whether the kernel would have offered it to the first thread before this one.
bool prefers_first_thread(int signal, const siginfo_t& info, const Recipient& recipient);

// On the agent's own stack. False if the signal belongs here after all.
bool pass_to_first_thread(int signal, const siginfo_t& info);

// An interval timer waits until its last signal has been taken. Taking one to pass it on sets the
// timer going again, so this one would not have been.
bool repeats_passed_alarm(int signal, const siginfo_t& info);

// On any signal's arrival: one that was passed on says again where it came from.
void restore_origin(int signal, siginfo_t& info);

// In the child of a fork.
void forget_stolen_signals();

}  // namespace memprof::agent::probing
