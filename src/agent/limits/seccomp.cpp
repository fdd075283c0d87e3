#include "limits/seccomp.h"

#include <linux/audit.h>

#include <array>
#include <atomic>
#include <string_view>

#include "lifecycle.h"
#include "limits/filter_walk.h"
#include "probing/probing.h"
#include "runtime/own_stack.h"
#include "runtime/proc_files.h"
#include "runtime/system_call.h"
#include "session.h"

namespace memprof::agent {
namespace {

constexpr std::uint32_t kOwnArchitecture = kCanProbe ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64;

// Every call that any part of the agent makes. A test holds the sources to this list.
constexpr std::array kOwnCalls{SYS_bind,
                               SYS_brk,
                               SYS_clock_getres,
                               SYS_clock_gettime,
                               SYS_clone,
                               SYS_close,
                               SYS_close_range,
                               SYS_connect,
                               SYS_exit,
                               SYS_faccessat,
                               SYS_fcntl,
                               SYS_fgetxattr,
                               SYS_fstat,
                               SYS_futex,
                               SYS_getegid,
                               SYS_geteuid,
                               SYS_getgid,
                               SYS_getpid,
                               SYS_getppid,
                               SYS_getrusage,
                               SYS_gettid,
                               SYS_getuid,
                               SYS_ioctl,
                               SYS_kill,
                               SYS_lseek,
                               SYS_madvise,
                               SYS_mlock2,
                               SYS_mmap,
                               SYS_mprotect,
                               SYS_mremap,
                               SYS_munlock,
                               SYS_munmap,
                               SYS_newfstatat,
                               SYS_openat,
                               SYS_prctl,
                               SYS_pread64,
                               SYS_prlimit64,
                               SYS_read,
                               SYS_readlinkat,
                               SYS_recvmsg,
                               SYS_restart_syscall,
                               SYS_rt_sigaction,
                               SYS_rt_sigpending,
                               SYS_rt_sigprocmask,
                               SYS_rt_sigqueueinfo,
                               SYS_rt_sigreturn,
                               SYS_rt_tgsigqueueinfo,
                               SYS_sendto,
                               SYS_setsockopt,
                               SYS_sigaltstack,
                               SYS_socket,
                               SYS_statfs,
                               SYS_tgkill,
                               SYS_timer_create,
                               SYS_timer_delete,
                               SYS_timer_settime};

constinit std::atomic<bool> restricted = false;

// With other clock sources the vDSO may make the system call after all.
bool clock_needs_no_call() {
  std::array<char, 32> room;
  const std::string_view source =
      read_small_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", room);
  return source == "tsc\n" || source == "arch_sys_counter\n";
}

void keep_within(const sock_fprog* filter) {
  const auto action_on = [&](long number) {
    return FilterWalk({filter->filter, filter->len}, kOwnArchitecture,
                      static_cast<std::uint32_t>(number))
        .worst();
  };
  // These two cannot be left out or fail gracefully.
  const bool loses_ticks = has_signals() && action_on(SYS_rt_sigreturn) != FilterAction::kAllowed;
  const bool loses_clock = action_on(SYS_clock_gettime) != FilterAction::kAllowed;
  const bool is_own_process = !is_borrowing_memory();
  if (is_own_process && (loses_ticks || (loses_clock && !clock_needs_no_call()))) {
    retire(channel::UnsampledReason::kSeccomp);
  }
  restricted = restricted || loses_ticks || loses_clock;
  for (const long number : kOwnCalls) {
    if (action_on(number) == FilterAction::kPunished) {
      restricted = true;
      freestanding::forbidden_calls[number] = true;
    }
  }
  if (has_signals() && is_own_process) {
    probing::wait_for_ticks_under_way();
  }
}

}  // namespace

void before_filter(const sock_fprog* filter) {
  if (ensure_started() && kernel_can_read(filter, sizeof *filter) && filter->len != 0 &&
      kernel_can_read(filter->filter, filter->len * sizeof(sock_filter))) {
    heap::hide_needless_operators();
    before_losing_files();
    with_ample_stack([&] { keep_within(filter); });
  }
}

void stop_making_calls(channel::UnsampledReason reason) {
  if (ensure_started()) {
    heap::hide_needless_operators();
    retire(reason);
    for (const long number : kOwnCalls) {
      freestanding::forbidden_calls[number] = true;
    }
  }
}

bool is_restricted() { return restricted; }

}  // namespace memprof::agent
