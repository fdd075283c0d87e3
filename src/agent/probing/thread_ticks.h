#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "memprof/channel/records.h"
#include "memprof/runahead/runahead.h"
#include "probing/signals/dispositions.h"
#include "probing/tick_stack.h"
#include "runtime/kernel_signals.h"
#include "thread.h"

namespace memprof::agent::probing {

// One of the program's signals, which the kernel has given to the agent (delivery.h).
struct HeldSignal {
  siginfo_t info;
  int number;
  Recipient recipient;
  std::uintptr_t restorer;
  bool may_be_stolen;  // See stolen_signals.h.
};

// A thread's part in the probe.
struct ThreadTicks {
  // The process's id above the timer's, since a fork's child has none of its parent's timers.
  // Zero if there is none.
  std::atomic<std::uint64_t> timer;
  bool is_first_tick;
  // As the previous tick left them.
  std::uint64_t last_tick_time;
  std::uint64_t ticks_left_in_group;
  std::uint64_t left_at_burst;  // of that group
  long preemptions;
  std::uintptr_t last_tick_ip;
  // Of ticks that came while the agent was busy. The next sample stands for it too.
  std::atomic<std::uint64_t> carried_cpu_time_ns;

  // Whether the kernel's alternate stack is the agent's, and what the program believes it to be.
  bool owns_alternate_stack;
  stack_t program_stack;

  bool has_rewound_call;  // See interrupted_calls.h.
  // SIGSEGV and SIGBUS, where the program blocks them and a burst does not.
  SignalSet faults_let_in;
  // One of each that was sent meanwhile. si_signo is zero where there is none.
  std::array<siginfo_t, 2> deferred;
  std::atomic<std::uint32_t> held_count;
  std::atomic<bool> holds_urgent_signal;
  std::atomic<SignalSet> blocked_for_held;  // as their handlers would have
  std::array<HeldSignal, 2 * kLastSignal> held;

  std::array<channel::AccessSample, runahead::kMaxAccesses> accesses;
  std::array<channel::StallRecord, runahead::kMaxStalls> stalls;
  std::array<abi::LineUse, runahead::kMaxLineUses> lines;
  TickStack stack;
  std::array<Callers, runahead::kMaxAccesses> access_callers;
  alignas(64) std::array<std::byte, runahead::kWorkspaceBytes> workspace;
};

inline std::uint64_t register_of(const ucontext_t& context, int number) {
  return static_cast<std::uint64_t>(context.uc_mcontext.gregs[number]);
}

// Null where the calling thread has none.
inline ThreadTicks* current_ticks() {
  return current_thread != nullptr ? current_thread->ticks : nullptr;
}

}  // namespace memprof::agent::probing
