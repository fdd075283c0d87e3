#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "memprof/channel/records.h"
#include "probing/kernel_signals.h"
#include "runahead/runahead.h"
#include "thread.h"

namespace memprof::agent::probing {

// Large, since it costs nothing until it is touched, and some of the program's handlers run on it.
inline constexpr std::size_t kAgentStackBytes = 256 * 1024;

using Callers = std::array<std::uint64_t, channel::kMaxCallers>;

// A thread's part in the probe. The agent's stack for that thread lies just below it.
struct ThreadTicks {
  // The process's id above the timer's, since a fork's child has none of its parent's timers.
  // Zero if there is none.
  std::atomic<std::uint64_t> timer;
  bool is_first_tick;
  bool is_in_burst;
  // As the previous tick left them.
  std::uint64_t last_tick_time;
  std::uint64_t ticks_left_in_group;
  std::uint64_t left_at_burst;  // of that group
  long preemptions;

  // Whether the kernel's alternate stack is the agent's, and what the program believes it to be.
  bool owns_alternate_stack;
  stack_t program_stack;

  // Pending signals that a tick kept from ending a wait. See interrupted_calls.h.
  SignalSet overtaken;
  // A SIGSEGV and a SIGBUS that were sent during a burst. si_signo is zero where there is none.
  std::array<siginfo_t, 2> deferred;

  std::array<channel::Access, runahead::kMaxAccesses> accesses;
  std::array<channel::Stall, runahead::kMaxStalls> stalls;
  Callers tick_callers;
  Callers caller_slots;  // where on the stack each was found
  std::array<Callers, runahead::kMaxAccesses> access_callers;
  alignas(64) std::array<std::byte, runahead::kWorkspaceBytes> workspace;

  std::uintptr_t stack_base() const { return address_of(this) - kAgentStackBytes; }
  bool is_on_agent_stack(std::uintptr_t address) const {
    return address - stack_base() < kAgentStackBytes;
  }
};

// Null where the calling thread has none.
inline ThreadTicks* current_ticks() {
  return current_thread != nullptr ? current_thread->ticks : nullptr;
}

}  // namespace memprof::agent::probing
