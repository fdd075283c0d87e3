#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <csetjmp>
#include <csignal>

#include "hooks.h"
#include "lifecycle.h"
#include "next_definition.h"
#include "probing/alternate_stack.h"
#include "probing/dispositions.h"
#include "probing/interrupted_calls.h"
#include "probing/probing.h"
#include "probing/tick_gate.h"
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
constinit Next<Jump> next_checked_jump{"__longjmp_chk"};
constinit Next<Jump> next_jump{"siglongjmp"};
constinit Next<int(const sigset_t*)> next_sigsuspend{"sigsuspend"};
constinit Next<int(pollfd*, nfds_t, const timespec*, const sigset_t*)> next_ppoll{"ppoll"};
constinit Next<int(pollfd*, nfds_t, const timespec*, const sigset_t*, size_t)> next_checked_ppoll{
    "__ppoll_chk"};
constinit Next<int(int, fd_set*, fd_set*, fd_set*, const timespec*, const sigset_t*)> next_pselect{
    "pselect"};
constinit Next<int(int, epoll_event*, int, int, const sigset_t*)> next_epoll_pwait{"epoll_pwait"};
constinit Next<int(int, epoll_event*, int, const timespec*, const sigset_t*)> next_epoll_pwait2{
    "epoll_pwait2"};

// Started first, so that no action is set between the agent's look at them and its first tick.
bool is_watching() {
  ensure_started();
  return has_signals();
}

bool is_for_programs(int signal) {
  return signal >= 1 && signal <= kLastSignal && signal != kTickSignal - 1 && signal != kTickSignal;
}

int exchange_libc_action(int signal, const LibcAction* action, LibcAction* old) {
  if (!is_watching() || !is_for_programs(signal)) {
    return next_sigaction(signal, action, old);
  }
  Action wanted;
  if (action != nullptr) {
    wanted = {.handler = reinterpret_cast<std::uintptr_t>(action->sa_handler),
              .flags = static_cast<unsigned>(action->sa_flags) | kHasRestorer,
              .restorer = libc_restorer(),
              .mask = kernel_set(action->sa_mask)};
  }
  Action was;
  const long result = exchange_program_action(signal, action != nullptr ? &wanted : nullptr, &was);
  if (result == 0 && old != nullptr) {
    old->sa_handler = pointer_to<void(int)>(was.handler);
    old->sa_flags = static_cast<int>(was.flags);
    old->sa_restorer = pointer_to<void()>(was.restorer);
    old->sa_mask = {{was.mask}};
  }
  return static_cast<int>(with_errno(result));
}

// libc's older functions set the action themselves, and never with SA_ONSTACK.
template <typename Set>
auto set_through_libc(int signal, Set set) {
  if (!is_watching() || (signal != SIGSEGV && signal != SIGBUS) || is_borrowing_memory()) {
    return set();
  }
  hold_bursts();
  const auto result = set();
  adopt_action(signal);
  release_bursts();
  return result;
}

sighandler_t set_handler(HandlerSetter& next, int signal, sighandler_t handler) {
  return set_through_libc(signal, [&] {
    const auto old = reinterpret_cast<std::uintptr_t>(next(signal, handler));
    return pointer_to<void(int)>(program_handler(signal, old));
  });
}

long change_program_mask(const std::array<long, 6>& arguments) {
  SignalSet set = 0;
  if (arguments[1] != 0) {
    set = *pointer_to<SignalSet>(static_cast<std::uintptr_t>(arguments[1])) & ~set_of(kTickSignal);
  }
  return channel::system_call_words(SYS_rt_sigprocmask, arguments[0],
                                    arguments[1] != 0 ? reinterpret_cast<long>(&set) : 0,
                                    arguments[2], arguments[3]);
}

}  // namespace

void find_definitions() {
  [](auto&... next) { (next.get(), ...); }(
      next_sigaction, next_sigaltstack, next_signal, next_sysv_signal, next_sigset, next_sigignore,
      next_checked_jump, next_jump, next_sigsuspend, next_ppoll, next_checked_ppoll, next_pselect,
      next_epoll_pwait, next_epoll_pwait2);
}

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
  auto* const old = pointer_to<Action>(static_cast<std::uintptr_t>(arguments[2]));
  const int signal = static_cast<int>(first);
  return signal == kTickSignal && !is_borrowing_memory()
             ? exchange_displaced_action(pointer_to<Action>(second), old)
             : exchange_program_action(signal, pointer_to<Action>(second), old);
}

MEMPROF_INTERPOSE int sigaction(int signal, const LibcAction* action, LibcAction* old) noexcept {
  return exchange_libc_action(signal, action, old);
}

MEMPROF_INTERPOSE int hook_sigaction(int signal, const LibcAction* action,
                                     LibcAction* old) asm("__sigaction");
int hook_sigaction(int signal, const LibcAction* action, LibcAction* old) {
  return exchange_libc_action(signal, action, old);
}

#define MEMPROF_SETS_A_HANDLER(name, next)                                  \
  MEMPROF_INTERPOSE sighandler_t hook_##name(int, sighandler_t) asm(#name); \
  sighandler_t hook_##name(int signal, sighandler_t handler) {              \
    return set_handler(next, signal, handler);                              \
  }

MEMPROF_SETS_A_HANDLER(signal, next_signal)
MEMPROF_SETS_A_HANDLER(bsd_signal, next_signal)
MEMPROF_SETS_A_HANDLER(ssignal, next_signal)
MEMPROF_SETS_A_HANDLER(sysv_signal, next_sysv_signal)
MEMPROF_SETS_A_HANDLER(__sysv_signal, next_sysv_signal)
MEMPROF_SETS_A_HANDLER(sigset, next_sigset)

MEMPROF_INTERPOSE int sigignore(int signal) noexcept {
  return set_through_libc(signal, [&] { return next_sigignore(signal); });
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
  (leaves_program_stack ? next_jump : next_checked_jump)(target, value);
}

MEMPROF_INTERPOSE int sigsuspend(const sigset_t* mask) {
  return wait_with_mask(mask, [&] { return next_sigsuspend(mask); });
}

MEMPROF_INTERPOSE int ppoll(pollfd* files, nfds_t count, const timespec* limit,
                            const sigset_t* mask) {
  return wait_with_mask(mask, [&] { return next_ppoll(files, count, limit, mask); });
}

MEMPROF_INTERPOSE int hook_checked_ppoll(pollfd* files, nfds_t count, const timespec* limit,
                                         const sigset_t* mask, size_t bytes) asm("__ppoll_chk");
int hook_checked_ppoll(pollfd* files, nfds_t count, const timespec* limit, const sigset_t* mask,
                       size_t bytes) {
  return wait_with_mask(mask, [&] { return next_checked_ppoll(files, count, limit, mask, bytes); });
}

MEMPROF_INTERPOSE int pselect(int count, fd_set* readable, fd_set* writable, fd_set* exceptional,
                              const timespec* limit, const sigset_t* mask) {
  return wait_with_mask(
      mask, [&] { return next_pselect(count, readable, writable, exceptional, limit, mask); });
}

MEMPROF_INTERPOSE int epoll_pwait(int fd, epoll_event* events, int count, int limit_ms,
                                  const sigset_t* mask) {
  return wait_with_mask(mask, [&] { return next_epoll_pwait(fd, events, count, limit_ms, mask); });
}

MEMPROF_INTERPOSE int epoll_pwait2(int fd, epoll_event* events, int count, const timespec* limit,
                                   const sigset_t* mask) {
  if (next_epoll_pwait2.get() == nullptr) {
    return static_cast<int>(with_errno(-ENOSYS));
  }
  return wait_with_mask(mask, [&] { return next_epoll_pwait2(fd, events, count, limit, mask); });
}

}  // namespace memprof::agent::probing
