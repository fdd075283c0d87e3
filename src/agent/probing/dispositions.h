#pragma once

#include <cstdint>

#include "probing/kernel_signals.h"

// The program's signal actions. The kernel keeps them, masks and flags included, with one change:
// for SIGSEGV and SIGBUS, and for handlers that ask for SA_ONSTACK, the handler is the agent's
// entry (delivery.h), and the program's own is kept here.
namespace memprof::agent::probing {

// Takes over the actions that are already there. `restorer` is libc's.
void adopt_all_actions(std::uintptr_t restorer);
// After libc has set one behind the agent's back.
void adopt_action(int signal);

std::uintptr_t libc_restorer();

// rt_sigaction, as the program expects it. Gives the kernel's result.
long exchange_program_action(int signal, const Action* action, Action* old);

// The program's handler, where the kernel has given the agent's entry.
std::uintptr_t program_handler(int signal, std::uintptr_t kernels);

struct Recipient {
  std::uintptr_t handler = kDefaultHandler;
  bool moves_frame = false;
  bool is_go = false;
};

// Who gets a signal that has come to the agent's entry. It applies SA_RESETHAND.
Recipient take_recipient(int signal);

// Whether a fault would come to the agent. Not so if the program ignores it, or has set its handler
// by a way that the agent cannot see.
bool faults_are_guarded();

}  // namespace memprof::agent::probing
