#include "probing/ticks.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <utility>

#include "loader/loaded_objects.h"
#include "probing/address_map.h"
#include "probing/burst.h"
#include "probing/decoder_library.h"
#include "probing/probing.h"
#include "probing/signals/alternate_stack.h"
#include "probing/signals/delivery.h"
#include "probing/signals/dispositions.h"
#include "probing/signals/interrupted_calls.h"
#include "probing/signals/stolen_signals.h"
#include "probing/tick_gate.h"
#include "probing/tracer.h"
#include "runtime/own_memory.h"
#include "session.h"

namespace memprof::agent::probing {
namespace {

constexpr std::uint64_t kSecondNs = 1'000'000'000;

// The kernel looks at CPU timers only on its own tick.
constinit std::uint64_t kernel_tick_ns = 0;
constinit std::uint64_t timer_interval_ns = 0;

constinit KernelAction displaced;
constinit std::atomic<SignalSet> unrouted = 0;
constinit std::atomic<std::int64_t> until_next_look_ns = 0;  // of CPU time
constinit std::atomic<long> timer_count = 0;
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
  return fires_on_every_kernel_tick()
             ? 1
             : 1 + (stamp().time * kHashMultiplier >> 16) % timer_interval_ns;
}

// The first tick stands for a whole period, which makes up for the time after the last one.
std::uint64_t cpu_time_of_tick(ThreadTicks& ticks, const siginfo_t& info) {
  const std::uint64_t counted =
      (1 + static_cast<std::uint64_t>(info.si_overrun)) * timer_interval_ns;
  return std::exchange(ticks.is_first_tick, false) ? std::max(counted, kernel_tick_ns) : counted;
}

bool is_own(const siginfo_t& info) {
  return (info.si_code == SI_TIMER || info.si_code == SI_QUEUE) &&
         info.si_value.sival_ptr == &timer_interval_ns;
}

KernelAction tick_action() {
  return {.handler = signal_entry(),
          .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | kHasRestorer,
          .restorer = libc_restorer(),
          .mask = blocked_in_ticks()};
}

// A handler that the agent does not route would run inside a tick, so ticks block its signal.
void look_for_unrouted_signals(std::uint64_t cpu_time_ns) {
  constexpr std::int64_t kIntervalNs = 200'000'000;
  if (until_next_look_ns.fetch_sub(static_cast<std::int64_t>(cpu_time_ns)) > 0) {
    return;
  }
  until_next_look_ns = kIntervalNs;
  if (const SignalSet found = find_unrouted_signals() & ~(kFaultSignals | kLibcsSignals);
      unrouted.exchange(found) != found) {
    const KernelAction own = tick_action();
    exchange_action(kTickSignal, &own, nullptr);
  }
}

// Each timer takes one of the places that the user has for queued signals and timers.
bool is_within_signal_limit(long timers) {
  constexpr rlim_t kPartsOfLimit = 4;
  rlimit limit{.rlim_cur = RLIM_INFINITY};
  system_call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, &limit);
  return static_cast<rlim_t>(timers) <= limit.rlim_cur / kPartsOfLimit;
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
  void* const function = definition_after_agent("sigaction");
  KernelAction original;
  if (function != definition_after_agent("__sigaction") ||
      failed(exchange_action(SIGSEGV, nullptr, &original))) {
    return 0;
  }
  const auto set =
      reinterpret_cast<int (*)(int, const struct sigaction*, struct sigaction*)>(function);
  struct sigaction same{};
  set(SIGSEGV, nullptr, &same);
  set(SIGSEGV, &same, nullptr);
  KernelAction through_libc;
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
  guard_faults(restorer);
  reclaim_tick_signal();
  session().has_signals = true;
}

void reclaim_tick_signal() {
  const KernelAction own = tick_action();
  KernelAction found;
  if (!failed(exchange_action(kTickSignal, nullptr, &found)) && found.handler != own.handler) {
    displaced = found;
    exchange_action(kTickSignal, &own, nullptr);
  }
}

SignalSet blocked_in_ticks() { return kLibcsSignals | unrouted; }

bool take_tick(ThreadTicks& ticks, const siginfo_t& info, ucontext_t& interrupted) {
  if (!put_off_tick(info) || info.si_code != SI_TIMER) {
    return is_own(info);
  }
  // A signal that ticks block may be what ended the call.
  if ((unrouted == 0 || (pending_signals() & unrouted) == 0) && resume_call(ticks, interrupted)) {
    return true;
  }
  const int saved_errno = errno;
  const std::uint64_t cpu_time_ns = ticks.carried_cpu_time_ns.exchange(0);
  if (!session().channel.recorder_lives() || all_ticks_stopped) {
    stop_ticks(ticks);
  } else if (session().channel.sampling()) {
    sample(ticks, interrupted, cpu_time_ns);
  }
  if (enter_gate()) {
    look_for_unrouted_signals(cpu_time_ns);
    leave_gate();
  }
  errno = saved_errno;
  return true;
}

bool put_off_tick(const siginfo_t& info) {
  if (ThreadTicks* const ticks = current_ticks();
      ticks != nullptr && is_own(info) && info.si_code == SI_TIMER) {
    ticks->carried_cpu_time_ns += cpu_time_of_tick(*ticks, info);
  }
  return is_own(info);
}

std::uintptr_t displaced_handler(const siginfo_t& info, ucontext_t& context) {
  const KernelAction action = displaced;
  if (action.handler == kDefaultHandler) {
    die_by(info, context);
  }
  return action.has_function() ? action.handler : 0;
}

bool can_send_empty_tick() {
  return may_call(SYS_rt_tgsigqueueinfo) && may_call(SYS_getpid) && may_call(SYS_gettid);
}

void send_empty_tick() {
  static constinit siginfo_t empty{};
  empty.si_signo = kTickSignal;
  empty.si_code = SI_QUEUE;
  empty.si_value.sival_ptr = &timer_interval_ns;
  send_to_self(empty);
}

long exchange_displaced_action(const KernelAction* action, KernelAction& old) {
  old = action != nullptr ? std::exchange(displaced, *action) : displaced;
  return 0;
}

void begin_thread(ThreadState& thread) {
  if (all_ticks_stopped || !session().channel.recorder_lives()) {
    thread.ticks = nullptr;
    return;
  }
  if (thread.ticks == nullptr) {
    thread.ticks = static_cast<ThreadTicks*>(allocate_pages(sizeof(ThreadTicks)));
  }
  if (thread.ticks == nullptr || !take_alternate_stack(thread)) {
    report_no_timer();
    return;
  }
  change_mask(SIG_UNBLOCK, set_of(kTickSignal));
  start_ticks(thread);
}

void start_ticks(ThreadState& thread) {
  ThreadTicks* const ticks = thread.ticks;
  if (ticks == nullptr || !ticks->owns_alternate_stack || all_ticks_stopped) {
    return;
  }
  sigevent event{.sigev_value = {.sival_ptr = &timer_interval_ns},
                 .sigev_signo = kTickSignal,
                 .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = static_cast<pid_t>(thread.tid);
  std::uint32_t timer = 0;
  if (!may_call(SYS_timer_delete) || !is_within_signal_limit(timer_count + 1) ||
      failed(system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer))) {
    report_no_timer();
    return;
  }
  ticks->is_first_tick = true;
  ticks->carried_cpu_time_ns = 0;
  ++timer_count;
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
    --timer_count;
  }
}

bool end_thread(ThreadState& thread) {
  if (thread.ticks == nullptr) {
    return true;
  }
  stop_ticks(*thread.ticks);
  return give_back_alternate_stack(thread);
}

void stop_all_ticks() {
  all_ticks_stopped = true;
  for (ThreadState* thread = first_thread(); thread != nullptr; thread = thread->next) {
    if (ThreadTicks* const ticks = thread->ticks) {
      stop_ticks(*ticks);
    }
  }
  wait_for_ticks_under_way();
}

void keep_within_signal_limit() {
  if (!is_within_signal_limit(timer_count)) {
    stop_all_ticks();
    report_no_timer();
  }
}

void forget_parent(std::uint64_t version_at_fork) {
  timer_count = 0;
  reset_gate();
  forget_decoder_in_loading();
  forget_stolen_signals();
  forget_tracer();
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
