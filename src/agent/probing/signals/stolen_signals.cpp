#include "probing/signals/stolen_signals.h"

#include <array>
#include <atomic>

#include "exec/launch.h"
#include "runtime/proc_files.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent::probing {
namespace {

// No thread may send another a signal in the kernel's name, so the true origin goes through memory.
alignas(64) constinit std::array<siginfo_t, kLastSignal + 1> origins{};
constinit std::atomic<SignalSet> under_way = 0;
constinit std::array<std::atomic<unsigned>, kLastSignal + 1> refusals_in_a_row{};
constinit std::atomic<std::uint64_t> alarm_passed_at = 0;

// These go to the thread that caused them, or to one that the program chose.
constexpr SignalSet kAimedSignals =
    kFaultSignals | kCpuTimeSignals | set_of(SIGPIPE) | set_of(SIGXFSZ) | set_of(SIGIO) |
    set_of(SIGURG) | set_of(SIGILL) | set_of(SIGFPE) | set_of(SIGTRAP) | set_of(SIGSYS);

}  // namespace

bool prefers_first_thread(int signal, const siginfo_t& info, const Recipient& recipient) {
  // The kernel has already reset a handler that asked for it.
  if (own_tid() == session().pid || recipient.resets || (set_of(signal) & kAimedSignals) != 0) {
    return false;
  }
  if (signal == SIGCHLD && info.si_code > 0) {
    return !thread_has_children();
  }
  return info.si_code == SI_USER || info.si_code == SI_KERNEL ||
         (info.si_code == SI_QUEUE && static_cast<std::uint32_t>(info.si_pid) != session().pid);
}

bool pass_to_first_thread(int signal, const siginfo_t& info) {
  // Where the first thread always blocks it, reading /proc for each signal would only cost time.
  constexpr unsigned kRefusalsBelieved = 4;
  constexpr unsigned kSignalsBetweenLooks = 64;
  std::atomic<unsigned>& refused = refusals_in_a_row[static_cast<std::size_t>(signal)];
  if (const unsigned count = refused++;
      count >= kRefusalsBelieved && count % kSignalsBetweenLooks != 0) {
    return false;
  }
  const std::optional<FirstThread> first = read_first_thread();
  if (!first || first->has_ended || (first->blocked_signals & set_of(signal)) != 0) {
    return false;
  }
  refused = 0;
  if ((under_way.fetch_or(set_of(signal)) & set_of(signal)) != 0) {
    return false;
  }
  origins[static_cast<std::size_t>(signal)] = info;
  if (signal == SIGALRM) {
    alarm_passed_at = now();
  }
  if (failed(system_call(SYS_tgkill, session().pid, session().pid, signal))) {
    under_way &= ~set_of(signal);
    return false;
  }
  return true;
}

bool repeats_passed_alarm(int signal, const siginfo_t& info) {
  // By then the first thread has most likely blocked it.
  constexpr std::uint64_t kLongestWaitNs = 50'000'000;
  return signal == SIGALRM && (under_way & set_of(signal)) != 0 && info.si_code == SI_KERNEL &&
         own_tid() != session().pid && reports_tasks() && now() - alarm_passed_at < kLongestWaitNs;
}

void restore_origin(int signal, siginfo_t& info) {
  if ((under_way & set_of(signal)) != 0 && info.si_code == SI_TKILL && own_tid() == session().pid) {
    info = origins[static_cast<std::size_t>(signal)];
    under_way &= ~set_of(signal);
  }
}

void forget_stolen_signals() { under_way = 0; }

}  // namespace memprof::agent::probing
