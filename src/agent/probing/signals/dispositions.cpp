#include "probing/signals/dispositions.h"

#include <array>
#include <atomic>

#include "lifecycle.h"
#include "probing/signals/delivery.h"
#include "probing/signals/go_runtime.h"
#include "probing/tick_gate.h"

namespace memprof::agent::probing {
namespace {

// A handler, with those of its flags that the agent may have changed. It is one word so that a
// signal always sees a whole one.
struct SavedAction {
  std::uint64_t handler : 58;
  bool has_info : 1;
  bool has_restorer : 1;
  bool is_on_stack : 1;
  bool resets : 1;
  bool restarts : 1;
  bool is_go : 1;
};
static_assert(std::atomic<SavedAction>::is_always_lock_free);

constexpr std::uint64_t kResets = SA_RESETHAND;
constexpr std::uint64_t kChangedFlags = SA_SIGINFO | kHasRestorer | SA_ONSTACK | kResets;

constinit std::array<std::atomic<SavedAction>, kLastSignal + 1> saved_actions{};
constinit std::array<std::atomic<SignalSet>, kLastSignal + 1> saved_masks{};
constinit std::uintptr_t restorer_of_libc = 0;

std::atomic<SavedAction>& saved_action_of(int signal) {
  return saved_actions[static_cast<std::size_t>(signal)];
}

bool needs_entry(int signal, const KernelAction& action) {
  if (action.handler == signal_entry()) {
    return false;
  }
  // An ignored fault stays ignored in the kernel, since that has to survive an exec.
  return is_fault(signal) ? action.handler != kIgnoringHandler : action.has_function();
}

SavedAction keep(const KernelAction& action) {
  constexpr std::uint64_t kHandlerBits = (std::uint64_t{1} << 58) - 1;
  return {.handler = action.handler & kHandlerBits,
          .has_info = (action.flags & SA_SIGINFO) != 0,
          .has_restorer = (action.flags & kHasRestorer) != 0,
          .is_on_stack = (action.flags & SA_ONSTACK) != 0,
          .resets = (action.flags & kResets) != 0,
          .restarts = (action.flags & SA_RESTART) != 0,
          .is_go = is_go_action(action)};
}

KernelAction with_entry(int signal, KernelAction action) {
  if (!action.has_function()) {
    action.flags |= SA_ONSTACK | kHasRestorer;
    action.restorer = restorer_of_libc;
  }
  if (is_fault(signal)) {
    action.flags &= ~kResets;
  }
  // SA_RESETHAND resets only the handler, so an added flag would then pass for the program's.
  if ((action.flags & kResets) == 0) {
    action.flags |= SA_SIGINFO;
  }
  action.handler = signal_entry();
  return action;
}

KernelAction as_program_set_it(KernelAction action, SavedAction kept) {
  if (action.handler == signal_entry()) {
    action.handler = kept.handler;
    action.flags = (action.flags & ~kChangedFlags) | (kept.has_info ? SA_SIGINFO : 0) |
                   (kept.has_restorer ? kHasRestorer : 0) | (kept.is_on_stack ? SA_ONSTACK : 0) |
                   (kept.resets ? kResets : 0);
    action.restorer = kept.has_restorer ? action.restorer : 0;
  }
  return action;
}

long call_for_program(int signal, const KernelAction* action, KernelAction* old) {
  return program_call(SYS_rt_sigaction, signal, action, old, sizeof(SignalSet));
}

long set_action(int signal, KernelAction action, KernelAction& old, SavedAction& was_kept) {
  action.mask &= ~set_of(kTickSignal);
  if (needs_entry(signal, action)) {
    saved_masks[static_cast<std::size_t>(signal)] =
        action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : set_of(signal));
    was_kept = saved_action_of(signal).exchange(keep(action));
    action = with_entry(signal, action);
  } else if (is_fault(signal)) {
    hold_bursts();
    const long result = call_for_program(signal, &action, &old);
    release_bursts();
    return result;
  }
  return call_for_program(signal, &action, &old);
}

void adopt_action(int signal) {
  KernelAction action;
  if (!failed(exchange_action(signal, nullptr, &action)) && needs_entry(signal, action)) {
    KernelAction old;
    SavedAction was_kept;
    set_action(signal, action, old, was_kept);
  }
}

}  // namespace

void guard_faults(std::uintptr_t restorer) {
  restorer_of_libc = restorer;
  adopt_action(SIGSEGV);
  adopt_action(SIGBUS);
}

std::uintptr_t libc_restorer() { return restorer_of_libc; }

long exchange_program_action(int signal, const KernelAction* action, KernelAction* old) {
  if (signal < 1 || signal > kLastSignal || signal == SIGKILL || signal == SIGSTOP) {
    return call_for_program(signal, action, old);
  }
  SavedAction was_kept = saved_action_of(signal);
  KernelAction was;
  // A vfork child has actions of its own, but what is kept here is its parent's too.
  const long result = action == nullptr || is_borrowing_memory()
                          ? call_for_program(signal, action, &was)
                          : set_action(signal, *action, was, was_kept);
  if (result == 0 && old != nullptr) {
    *old = as_program_set_it(was, was_kept);
  }
  return result;
}

Recipient take_recipient(int signal) {
  SavedAction kept = saved_action_of(signal);
  while (kept.resets && is_fault(signal)) {
    SavedAction reset = kept;
    reset.handler = kDefaultHandler;
    if (saved_action_of(signal).compare_exchange_weak(kept, reset)) {
      break;
    }
  }
  return {.handler = kept.handler,
          .mask = saved_masks[static_cast<std::size_t>(signal)],
          .is_on_stack = kept.is_on_stack,
          .restarts = kept.restarts,
          .resets = kept.resets,
          .is_go = kept.is_go};
}

SignalSet find_unrouted_signals() {
  SignalSet found = 0;
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    KernelAction action;
    if (!failed(exchange_action(signal, nullptr, &action)) && action.has_function() &&
        action.handler != signal_entry()) {
      found |= set_of(signal);
    }
  }
  return found;
}

bool faults_are_guarded() {
  for (const int signal : {SIGSEGV, SIGBUS}) {
    // Where the call is forbidden, nothing can have changed the action either.
    KernelAction action{.handler = signal_entry()};
    exchange_action(signal, nullptr, &action);
    if (action.handler == kDefaultHandler) {
      adopt_action(signal);
    }
    // A handler is not adopted: it may pass faults on to the one that it replaced, the agent's.
    if (action.handler != signal_entry()) {
      return false;
    }
  }
  return true;
}

}  // namespace memprof::agent::probing
