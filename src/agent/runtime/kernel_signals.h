#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "runtime/system_call.h"

// Signals as the kernel has them, without libc's checks and larger types.
namespace memprof::agent {

// glibc keeps this one for setuid in programs with threads. It lets no program block, catch, ignore
// or wait for it, so a tick is never pending and no mask has to be disguised.
inline constexpr int kTickSignal = 33;
inline constexpr int kLastSignal = 64;

using LibcAction = struct sigaction;
using SignalSet = std::uint64_t;

constexpr SignalSet set_of(int signal) { return SignalSet{1} << (signal - 1); }

inline constexpr SignalSet kAllSignals = ~SignalSet{0};
inline constexpr SignalSet kFaultSignals = set_of(SIGSEGV) | set_of(SIGBUS);
// These come from CPU time, and so with a tick, and never to a thread that sleeps.
inline constexpr SignalSet kCpuTimeSignals = set_of(SIGPROF) | set_of(SIGVTALRM) | set_of(SIGXCPU);
// glibc's, for pthread_cancel.
inline constexpr int kCancelSignal = 32;
inline constexpr SignalSet kLibcsSignals = set_of(kCancelSignal) | set_of(kTickSignal);

constexpr bool is_fault(int signal) { return (set_of(signal) & kFaultSignals) != 0; }

inline SignalSet& mask_of(ucontext_t& context) { return context.uc_sigmask.__val[0]; }
inline SignalSet kernel_set(const sigset_t& set) { return set.__val[0]; }

inline constexpr std::uintptr_t kDefaultHandler = 0;
inline constexpr std::uintptr_t kIgnoringHandler = 1;
inline constexpr std::uint64_t kHasRestorer = 0x04000000;

struct KernelAction {
  std::uintptr_t handler = kDefaultHandler;
  std::uint64_t flags = 0;
  std::uintptr_t restorer = 0;
  SignalSet mask = 0;

  bool has_function() const { return handler > kIgnoringHandler; }
};

inline long exchange_action(int signal, const KernelAction* action, KernelAction* old) {
  return system_call(SYS_rt_sigaction, signal, action, old, sizeof(SignalSet));
}

inline long change_mask(int how, SignalSet set, SignalSet* old = nullptr) {
  return system_call(SYS_rt_sigprocmask, how, &set, old, sizeof set);
}

// Those that are blocked and pending, for the thread or for its process.
inline SignalSet pending_signals() {
  SignalSet pending = 0;
  system_call(SYS_rt_sigpending, &pending, sizeof pending);
  return pending;
}

// Sends a signal to the calling thread again, with all that it said of its origin.
inline long send_to_self(const siginfo_t& info) {
  return system_call(SYS_rt_tgsigqueueinfo, system_call(SYS_getpid), system_call(SYS_gettid),
                     info.si_signo, &info);
}

}  // namespace memprof::agent
