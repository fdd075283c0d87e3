#include "probing/ticks.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

#include "next_definition.h"
#include "probing/address_map.h"
#include "probing/alternate_stack.h"
#include "probing/burst.h"
#include "probing/delivery.h"
#include "probing/dispositions.h"
#include "probing/interrupted_calls.h"
#include "probing/probing.h"
#include "probing/tick_gate.h"
#include "session.h"

namespace memprof::agent::probing {
namespace {

constexpr std::uint64_t kSecondNs = 1'000'000'000;

// The kernel looks at CPU timers only on its own tick.
constinit std::uint64_t kernel_tick_ns = 0;
constinit std::uint64_t timer_interval_ns = 0;

constinit Action displaced;
constinit std::atomic<bool> all_ticks_stopped = false;
constinit std::atomic<bool> reported_no_timer = false;

timespec as_timespec(std::uint64_t nanoseconds) {
  return {static_cast<time_t>(nanoseconds / kSecondNs), static_cast<long>(nanoseconds % kSecondNs)};
}

bool fires_on_every_kernel_tick() { return session().settings.tick_period_ns <= kernel_tick_ns; }

// To fire on every kernel tick the timer runs faster, and its overruns then measure the CPU time.
void choose_interval() {
  constexpr std::uint64_t kStepsInKernelTick = 64;
  timespec resolution{.tv_nsec = 4'000'000};
  system_call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &resolution);
  kernel_tick_ns = static_cast<std::uint64_t>(resolution.tv_nsec);
  timer_interval_ns = fires_on_every_kernel_tick() ? kernel_tick_ns / kStepsInKernelTick
                                                   : session().settings.tick_period_ns;
}

// A random phase, so that a thread that lives for less than a period is sampled in proportion.
std::uint64_t first_expiry_ns() {
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  return fires_on_every_kernel_tick() ? 1 : 1 + (stamp().time * kMixer >> 16) % timer_interval_ns;
}

// The first tick stands for a whole period, which makes up for the time after the last one.
std::uint64_t cpu_time_of_tick(ThreadTicks& ticks, const siginfo_t& info) {
  const std::uint64_t counted =
      (1 + static_cast<std::uint64_t>(info.si_overrun)) * timer_interval_ns;
  return std::exchange(ticks.is_first_tick, false) ? std::max(counted, kernel_tick_ns) : counted;
}

void pass_to_displaced(int signal, siginfo_t* info, ucontext_t* context) {
  const Action action = displaced;
  if (action.has_function()) {
    pointer_to<void(int, siginfo_t*, void*)>(action.handler)(signal, info, context);
  } else if (action.handler == kDefaultHandler) {
    die_by(*info, *context);
  }
}

void on_tick_signal(int signal, siginfo_t* info, ucontext_t* context) {
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &timer_interval_ns) {
    pass_to_displaced(signal, info, context);
    return;
  }
  ThreadTicks* const ticks = current_ticks();
  if (ticks == nullptr) {
    return;
  }
  const int saved_errno = errno;
  repair_interrupted_call(*ticks, *context);
  const std::uint64_t cpu_time_ns = cpu_time_of_tick(*ticks, *info);
  if (!session().channel.recorder_lives() || all_ticks_stopped) {
    stop_ticks(*ticks);
  } else if (session().channel.sampling()) {
    sample(*ticks, *context, cpu_time_ns);
  }
  errno = saved_errno;
}

ThreadTicks* map_thread_ticks() {
  constexpr std::size_t kGuardBytes = 4096;
  auto* const memory =
      static_cast<char*>(map_memory(kGuardBytes + kAgentStackBytes + sizeof(ThreadTicks)));
  if (memory == nullptr) {
    return nullptr;
  }
  system_call(SYS_mprotect, memory, kGuardBytes, PROT_NONE);
  return reinterpret_cast<ThreadTicks*>(memory + kGuardBytes + kAgentStackBytes);
}

void report_no_timer() {
  if (!reported_no_timer.exchange(true)) {
    report_unsampled(may_call(SYS_timer_create) ? channel::UnsampledReason::kNoTimer
                                                : channel::UnsampledReason::kSeccomp);
  }
}

// libc's return from a handler, which debuggers and unwinders know. Zero if a library such as
// libjsig stands between the agent and libc: it would take the agent's entry for a handler to
// chain.
std::uintptr_t find_restorer() {
  void* const function = find_next_definition("sigaction");
  Action original;
  if (function != find_next_definition("__sigaction") ||
      failed(exchange_action(SIGSEGV, nullptr, &original))) {
    return 0;
  }
  const auto set =
      reinterpret_cast<int (*)(int, const struct sigaction*, struct sigaction*)>(function);
  struct sigaction same{};
  set(SIGSEGV, nullptr, &same);
  set(SIGSEGV, &same, nullptr);
  Action through_libc;
  exchange_action(SIGSEGV, &original, &through_libc);
  return through_libc.restorer;
}

bool was_ignored() { return displaced.handler == kIgnoringHandler; }

}  // namespace

void start_process() {
  const std::uintptr_t restorer = find_restorer();
  if (restorer == 0 || !start_address_map()) {
    report_unsampled(channel::UnsampledReason::kOther);
    return;
  }
  choose_interval();
  prepare_bursts();
  adopt_all_actions(restorer);
  reclaim_tick_signal();
  session().has_signals = true;
}

void reclaim_tick_signal() {
  const Action own{.handler = reinterpret_cast<std::uintptr_t>(&on_tick_signal),
                   .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | kHasRestorer,
                   .restorer = libc_restorer(),
                   .mask = kAllSignals};
  Action found;
  if (!failed(exchange_action(kTickSignal, nullptr, &found)) && found.handler != own.handler) {
    displaced = found;
    exchange_action(kTickSignal, &own, nullptr);
  }
}

long exchange_displaced_action(const Action* action, Action* old) {
  const Action was = action != nullptr ? std::exchange(displaced, *action) : displaced;
  if (old != nullptr) {
    *old = was;
  }
  return 0;
}

void begin_thread(Thread& thread) {
  if (all_ticks_stopped || !session().channel.recorder_lives()) {
    thread.ticks = nullptr;
    return;
  }
  if (thread.ticks == nullptr) {
    thread.ticks = map_thread_ticks();
  }
  if (thread.ticks == nullptr || !take_alternate_stack(*thread.ticks)) {
    report_no_timer();
    return;
  }
  change_mask(SIG_UNBLOCK, set_of(kTickSignal));
  start_ticks(thread);
}

void start_ticks(Thread& thread) {
  ThreadTicks* const ticks = thread.ticks;
  if (ticks == nullptr || !ticks->owns_alternate_stack || all_ticks_stopped) {
    return;
  }
  sigevent event{.sigev_value = {.sival_ptr = &timer_interval_ns},
                 .sigev_signo = kTickSignal,
                 .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = static_cast<pid_t>(thread.tid);
  std::uint32_t timer = 0;
  if (!may_call(SYS_timer_delete) ||
      failed(system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer))) {
    report_no_timer();
    return;
  }
  ticks->is_first_tick = true;
  ticks->is_in_burst = false;
  ticks->ticks_left_in_group = 0;
  ticks->timer = std::uint64_t{session().pid} << 32 | timer;
  const itimerspec schedule{as_timespec(timer_interval_ns), as_timespec(first_expiry_ns())};
  if (failed(system_call(SYS_timer_settime, timer, 0, &schedule, nullptr))) {
    report_no_timer();
  }
}

void stop_ticks(ThreadTicks& ticks) {
  if (const std::uint64_t timer = ticks.timer.exchange(0); timer >> 32 == session().pid) {
    system_call(SYS_timer_delete, static_cast<std::uint32_t>(timer));
  }
}

void end_thread(Thread& thread) {
  if (thread.ticks == nullptr) {
    return;
  }
  stop_ticks(*thread.ticks);
  // A stack that the kernel may still use must not pass to another thread.
  if (!give_back_alternate_stack(*thread.ticks)) {
    thread.ticks = nullptr;
  }
}

void stop_all_ticks() {
  all_ticks_stopped = true;
  for (Thread* thread = first_thread(); thread != nullptr; thread = thread->next) {
    if (ThreadTicks* const ticks = thread->ticks) {
      stop_ticks(*ticks);
    }
  }
  wait_for_ticks_under_way();
}

void forget_parent(std::uint64_t version_at_fork) {
  reset_gate();
  inherit_address_map(version_at_fork);
}

// An exec keeps a signal ignored, and posix_spawn leaves this one so.
void before_exec() {
  if (was_ignored()) {
    exchange_action(kTickSignal, &displaced, nullptr);
  }
}

void after_failed_exec() {
  if (was_ignored()) {
    reclaim_tick_signal();
  }
}

}  // namespace memprof::agent::probing
