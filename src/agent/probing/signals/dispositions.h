#pragma once

#include <cstdint>

#include "runtime/kernel_signals.h"

// The program's signal actions. The kernel keeps them, masks and flags included, with one change:
// every handler, and the default action of SIGSEGV and SIGBUS, is the agent's entry (delivery.h),
// and the program's own is kept here.
namespace memprof::agent::probing {

// Once, before the program has set any action. `restorer` is libc's.
void guard_faults(std::uintptr_t restorer);

std::uintptr_t libc_restorer();

// rt_sigaction, as the program expects it. Gives the kernel's result.
long exchange_program_action(int signal, const KernelAction* action, KernelAction* old);

struct Recipient {
  std::uintptr_t handler = kDefaultHandler;
  SignalSet mask = 0;  // what is blocked while it runs
  bool is_on_stack = false;
  bool restarts = false;
  bool resets = false;
  bool is_go = false;
};

// Who gets a signal that has come to the agent's entry. It applies SA_RESETHAND.
Recipient take_recipient(int signal);

// Those with a handler that was set where the agent cannot see, as libc does for profil. It takes a
// system call for each signal.
SignalSet find_unrouted_signals();

// Whether a fault would come to the agent. Not so if the program ignores it, or has set its handler
// by a way that the agent cannot see.
bool faults_are_guarded();

}  // namespace memprof::agent::probing
