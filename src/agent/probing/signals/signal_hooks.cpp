#include <atomic>
#include <csetjmp>
#include <csignal>

#include "interpose.h"
#include "lifecycle.h"
#include "probing/probing.h"
#include "probing/signals/alternate_stack.h"
#include "probing/signals/dispositions.h"
#include "probing/ticks.h"
#include "session.h"

namespace memprof::agent::probing {
namespace {

using HandlerSetter = Next<sighandler_t(int, sighandler_t)>;
using Jump = void(__jmp_buf_tag*, int);

constinit Next<int(int, const LibcAction*, LibcAction*)> next_sigaction{"sigaction"};
constinit Next<int(const stack_t*, stack_t*)> next_sigaltstack{"sigaltstack"};
constinit HandlerSetter next_signal{"signal"};
constinit HandlerSetter next_sysv_signal{"sysv_signal"};
constinit HandlerSetter next_sigset{"sigset"};
constinit Next<int(int)> next_sigignore{"sigignore"};
constinit Next<int(int, int)> next_siginterrupt{"siginterrupt"};
constinit Next<Jump> next_checked_jump{"__longjmp_chk"};
constinit Next<Jump> next_jump{"siglongjmp"};

// Those whose handlers signal() is to set without SA_RESTART.
constinit std::atomic<SignalSet> interrupting = 0;

// Started first, so that no action is set between the agent's look at them and its first tick.
bool is_watching() {
  ensure_started();
  return has_signals();
}

bool is_routed(int signal) {
  return is_watching() && signal >= 1 && signal <= kLastSignal && signal != kCancelSignal &&
         signal != kTickSignal;
}

int exchange_libc_action(int signal, const LibcAction* action, LibcAction* old) {
  if (!is_routed(signal)) {
    return next_sigaction(signal, action, old);
  }
  KernelAction wanted;
  if (action != nullptr) {
    wanted = {.handler = reinterpret_cast<std::uintptr_t>(action->sa_handler),
              .flags = static_cast<unsigned>(action->sa_flags) | kHasRestorer,
              .restorer = libc_restorer(),
              .mask = kernel_set(action->sa_mask)};
  }
  KernelAction was;
  const long result = exchange_program_action(signal, action != nullptr ? &wanted : nullptr, &was);
  if (result == 0 && old != nullptr) {
    old->sa_handler = pointer_to<void(int)>(was.handler);
    old->sa_flags = static_cast<int>(was.flags);
    old->sa_restorer = pointer_to<void()>(was.restorer);
    old->sa_mask = {{was.mask}};
  }
  return static_cast<int>(with_errno(result));
}

// libc's older functions would set the action themselves.
sighandler_t set_handler(int signal, sighandler_t handler, std::uint64_t flags, SignalSet mask) {
  const KernelAction wanted{reinterpret_cast<std::uintptr_t>(handler), flags | kHasRestorer,
                            libc_restorer(), mask};
  KernelAction was;
  const long result = handler == SIG_ERR ? -EINVAL : exchange_program_action(signal, &wanted, &was);
  return with_errno(result) == 0 ? pointer_to<void(int)>(was.handler) : SIG_ERR;
}

sighandler_t set_as_bsd(int signal, sighandler_t handler) {
  if (!is_routed(signal)) {
    return next_signal(signal, handler);
  }
  return set_handler(signal, handler, (interrupting & set_of(signal)) != 0 ? 0 : SA_RESTART,
                     set_of(signal));
}

sighandler_t set_as_system_v(int signal, sighandler_t handler) {
  return is_routed(signal) ? set_handler(signal, handler, SA_RESETHAND | SA_NODEFER, 0)
                           : next_sysv_signal(signal, handler);
}

sighandler_t set_or_hold(int signal, sighandler_t handler) {
  if (!is_routed(signal)) {
    return next_sigset(signal, handler);
  }
  KernelAction was;
  exchange_program_action(signal, nullptr, &was);
  if (handler != SIG_HOLD && set_handler(signal, handler, 0, 0) == SIG_ERR) {
    return SIG_ERR;
  }
  const SignalSet one = set_of(signal);
  SignalSet blocked = 0;
  program_call(SYS_rt_sigprocmask, handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &blocked,
               sizeof one);
  return (blocked & one) != 0 ? SIG_HOLD : pointer_to<void(int)>(was.handler);
}

long change_program_mask(const std::array<long, 6>& arguments) {
  const auto* const wanted = pointer_to<SignalSet>(static_cast<std::uintptr_t>(arguments[1]));
  const bool is_readable = kernel_can_read(wanted, sizeof *wanted);
  const SignalSet set = is_readable ? *wanted & ~set_of(kTickSignal) : 0;
  return program_call(SYS_rt_sigprocmask, arguments[0], is_readable ? &set : wanted, arguments[2],
                      arguments[3]);
}

long exchange_raw_action(int signal, const KernelAction* action, KernelAction* old) {
  if (action != nullptr && !kernel_can_read(action, sizeof *action)) {
    return -EFAULT;
  }
  KernelAction was;
  const long result = signal == kTickSignal && !is_borrowing_memory()
                          ? exchange_displaced_action(action, was)
                          : exchange_program_action(signal, action, &was);
  if (result != 0 || old == nullptr) {
    return result;
  }
  // Only the kernel can tell whether it may be written.
  if (program_call(SYS_rt_sigaction, signal, nullptr, old, sizeof(SignalSet)) == -EFAULT) {
    return -EFAULT;
  }
  *old = was;
  return 0;
}

}  // namespace

long signal_call(long number, const std::array<long, 6>& arguments) {
  const auto first = static_cast<std::uintptr_t>(arguments[0]);
  const auto second = static_cast<std::uintptr_t>(arguments[1]);
  if (number == SYS_sigaltstack) {
    return exchange_program_stack(pointer_to<stack_t>(first), pointer_to<stack_t>(second));
  }
  if (static_cast<unsigned>(arguments[3]) != sizeof(SignalSet)) {
    return -EINVAL;
  }
  if (number == SYS_rt_sigprocmask) {
    return change_program_mask(arguments);
  }
  return exchange_raw_action(static_cast<int>(first), pointer_to<KernelAction>(second),
                             pointer_to<KernelAction>(static_cast<std::uintptr_t>(arguments[2])));
}

MEMPROF_INTERPOSE int sigaction(int signal, const LibcAction* action, LibcAction* old) noexcept {
  return exchange_libc_action(signal, action, old);
}

MEMPROF_INTERPOSE int hook_sigaction(int signal, const LibcAction* action,
                                     LibcAction* old) asm("__sigaction");
int hook_sigaction(int signal, const LibcAction* action, LibcAction* old) {
  return exchange_libc_action(signal, action, old);
}

#define MEMPROF_SETS_A_HANDLER(name, set)                                   \
  MEMPROF_INTERPOSE sighandler_t hook_##name(int, sighandler_t) asm(#name); \
  sighandler_t hook_##name(int signal, sighandler_t handler) { return set(signal, handler); }

MEMPROF_SETS_A_HANDLER(signal, set_as_bsd)
MEMPROF_SETS_A_HANDLER(bsd_signal, set_as_bsd)
MEMPROF_SETS_A_HANDLER(ssignal, set_as_bsd)
MEMPROF_SETS_A_HANDLER(sysv_signal, set_as_system_v)
MEMPROF_SETS_A_HANDLER(__sysv_signal, set_as_system_v)
MEMPROF_SETS_A_HANDLER(sigset, set_or_hold)

MEMPROF_INTERPOSE int sigignore(int signal) noexcept {
  if (!is_routed(signal)) {
    return next_sigignore(signal);
  }
  return set_handler(signal, SIG_IGN, 0, 0) == SIG_ERR ? -1 : 0;
}

MEMPROF_INTERPOSE int siginterrupt(int signal, int interrupts) noexcept {
  if (!is_routed(signal)) {
    return next_siginterrupt(signal, interrupts);
  }
  KernelAction action;
  exchange_program_action(signal, nullptr, &action);
  if (interrupts != 0) {
    interrupting |= set_of(signal);
    action.flags &= ~std::uint64_t{SA_RESTART};
  } else {
    interrupting &= ~set_of(signal);
    action.flags |= SA_RESTART;
  }
  return static_cast<int>(with_errno(exchange_program_action(signal, &action, nullptr)));
}

MEMPROF_INTERPOSE int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  return is_watching() ? static_cast<int>(with_errno(exchange_program_stack(stack, old)))
                       : next_sigaltstack(stack, old);
}

// A fortified longjmp aborts unless it goes up the stack, or leaves what the kernel knows as the
// alternate one.
MEMPROF_INTERPOSE void hook_checked_jump(__jmp_buf_tag* target, int value) asm("__longjmp_chk");
void hook_checked_jump(__jmp_buf_tag* target, int value) {
  const ThreadTicks* const ticks = current_ticks();
  const bool leaves_program_stack =
      ticks != nullptr && is_on_program_stack(*ticks, address_of(__builtin_frame_address(0)));
  if (leaves_program_stack) {
    next_jump(target, value);
  } else {
    next_checked_jump(target, value);
  }
}

}  // namespace memprof::agent::probing
