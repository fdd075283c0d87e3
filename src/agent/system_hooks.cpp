#include <linux/nsfs.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstring>

#include "exec/launch.h"
#include "fork.h"
#include "interpose.h"
#include "lifecycle.h"
#include "limits/memory_limits.h"
#include "limits/seccomp.h"
#include "loader/generated_code.h"
#include "probing/probing.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

// syscall, prctl and ioctl, through which a program can do what the agent has to know about.
namespace memprof::agent {
namespace {

constexpr int kSetSyscallUserDispatch = 59;  // which older headers lack

using Arguments = std::array<long, 6>;
using SystemCallFunction = long(long, long, long, long, long, long, long);

constinit Next<int(int, long, long, long, long)> next_prctl{"prctl"};
constinit Next<int(int, unsigned long, void*)> next_ioctl{"ioctl"};
constinit Next<void*(int, const void*, int)> next_shmat{"shmat"};
constinit Next<int(const void*)> next_shmdt{"shmdt"};
constinit Next<int(const char*)> next_chroot{"chroot"};
constinit Next<int(int, int)> next_setns{"setns"};
constinit Next<SystemCallFunction> next_syscall{"syscall"};

long pass_on(long number, const Arguments& with) {
  return next_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

template <typename Value>
Value* as_pointer(long argument) {
  return pointer_to<Value>(static_cast<std::uintptr_t>(argument));
}

void before_prctl(int option, long first, long second) {
  if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_FILTER) {
    before_filter(as_pointer<sock_fprog>(second));
  } else if ((option == PR_SET_SECCOMP && first == SECCOMP_MODE_STRICT) ||
             (option == PR_SET_TSC && first == PR_TSC_SIGSEGV) ||
             (option == kSetSyscallUserDispatch && first != 0)) {
    // Only libc's own return from a handler is sure to be let through.
    if (has_signals() && current_thread != nullptr && !is_borrowing_memory()) {
      probing::end_thread(*current_thread);
    }
    stop_making_calls(channel::UnsampledReason::kSeccomp);
  }
}

void after_prctl(int option, long first, long result) {
  if (option == PR_SET_NAME && result == 0 && reports_tasks() && !is_borrowing_memory()) {
    constexpr std::size_t kLongestName = 15;
    const char* const name = as_pointer<char>(first);
    channel::send_comm(session().channel, stamp(), {name, strnlen(name, kLongestName)}, false);
  }
}

void before_seccomp(const Arguments& with) {
  if (static_cast<int>(with[0]) == SECCOMP_SET_MODE_FILTER) {
    before_filter(as_pointer<sock_fprog>(with[2]));
  } else if (static_cast<int>(with[0]) == SECCOMP_SET_MODE_STRICT &&
             static_cast<int>(with[1]) == 0) {
    stop_making_calls(channel::UnsampledReason::kSeccomp);
  }
}

void before_userfaultfd() {
  if (has_signals()) {
    probing::keep_out_of_data();
  }
}

// The requests of a userfaultfd, and that of the device which makes one, have a type to themselves.
void before_ioctl(unsigned long request) {
  if (_IOC_TYPE(request) == UFFDIO) {
    before_userfaultfd();
  }
}

// The clock jumps as the call returns, so no tick may be under way by then.
void before_joining_namespace(int fd, int types) {
  constexpr int kTime = 0x80;  // CLONE_NEWTIME, which older headers lack
  const long given = types != 0 ? types : system_call(SYS_ioctl, fd, NS_GET_NSTYPE);
  if (!failed(given) && (given & kTime) != 0 && ensure_started() && !is_borrowing_memory()) {
    retire(channel::UnsampledReason::kTimeNamespace);
  }
}

long fork_by_number(long number, const Arguments& with, std::uint64_t flags) {
  if ((flags & (CLONE_VM | CLONE_SETTLS)) != 0) {
    return pass_on(number, with);
  }
  return watched_fork([&] { return pass_on(number, with); });
}

long exec_by_number(long number, Arguments with) {
  const bool is_relative = number == SYS_execveat;
  long& environment = with[is_relative ? 3 : 2];
  const ExecTarget program{.path = as_pointer<char>(with[is_relative ? 1 : 0]),
                           .arguments = as_pointer<char* const>(with[is_relative ? 2 : 1]),
                           .directory = is_relative ? static_cast<int>(with[0]) : AT_FDCWD};
  return replace_process(program, as_pointer<char* const>(environment), [&](char* const* chosen) {
    environment = reinterpret_cast<long>(chosen);
    return static_cast<int>(pass_on(number, with));
  });
}

long map_by_number(long number, const Arguments& with) {
  const int flags = static_cast<int>(with[3]);
  const auto bytes = static_cast<std::size_t>(with[number == SYS_mremap ? 2 : 1]);
  if (number != SYS_mmap || (flags & MAP_FIXED) != 0) {
    heap::on_raw_unmap(as_pointer<void>(with[0]), static_cast<std::size_t>(with[1]));
  }
  const MappingCall call(number == SYS_mmap ? flags : MAP_FIXED);
  const bool held_bursts = number == SYS_mmap && before_mapping(flags, static_cast<int>(with[4]));
  const long result = pass_on(number, with);
  if (number == SYS_mmap) {
    after_mapping(as_pointer<void>(result), bytes, flags, held_bursts);
  } else if (number == SYS_mremap) {
    after_remapping(as_pointer<void>(with[0]), as_pointer<void>(result), bytes);
  } else {
    after_unmapping(as_pointer<void>(with[0]), bytes);
  }
  return result;
}

[[gnu::noinline]] long call_watched(long number, const Arguments& with) {
  switch (number) {
    case SYS_seccomp:
      before_seccomp(with);
      break;
    case SYS_prctl: {
      before_prctl(static_cast<int>(with[0]), with[1], with[2]);
      const long result = pass_on(number, with);
      after_prctl(static_cast<int>(with[0]), with[1], result);
      return result;
    }
    case SYS_ioctl:
      before_ioctl(static_cast<unsigned long>(with[1]));
      break;
    case SYS_personality:
      before_personality(static_cast<unsigned>(with[0]));
      break;
    case SYS_userfaultfd:
      before_userfaultfd();
      break;
#ifdef SYS_fork
    case SYS_fork:
      return fork_by_number(number, with, 0);
#endif
    case SYS_clone:
      return fork_by_number(number, with, static_cast<std::uint64_t>(with[0]));
    case SYS_clone3:
      return with[1] < CLONE_ARGS_SIZE_VER0 ||
                     !kernel_can_read(as_pointer<void>(with[0]), CLONE_ARGS_SIZE_VER0)
                 ? pass_on(number, with)
                 : fork_by_number(number, with, as_pointer<clone_args>(with[0])->flags);
    case SYS_execve:
    case SYS_execveat:
      return exec_by_number(number, with);
    case SYS_mmap:
    case SYS_mremap:
    case SYS_munmap:
      return map_by_number(number, with);
    case SYS_mlockall:
      return with_errno(lock_all_memory(static_cast<int>(with[0])));
    case SYS_prlimit64:
      return with_errno(exchange_limit(static_cast<pid_t>(with[0]), static_cast<int>(with[1]),
                                       as_pointer<rlimit>(with[2]), as_pointer<rlimit>(with[3])));
    case SYS_setns:
      before_joining_namespace(static_cast<int>(with[0]), static_cast<int>(with[1]));
      break;
    case SYS_chroot:
    case SYS_pivot_root:
      before_losing_files();
      break;
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_sigaltstack:
      return has_signals() ? with_errno(probing::signal_call(number, with)) : pass_on(number, with);
    default:
      break;
  }
  return pass_on(number, with);
}

}  // namespace

// Variadic arguments of these sizes are passed just as named ones are.
MEMPROF_INTERPOSE long hook_syscall(long number, long a, long b, long c, long d, long e,
                                    long f) asm("syscall");
long hook_syscall(long number, long a, long b, long c, long d, long e, long f) {
  // Callers often pass an int, and the kernel too looks no further.
  const long call = static_cast<int>(number);
  probing::call_in_flight = {address_of(reinterpret_cast<void*>(next_syscall.get())), call};
  if (call == SYS_futex) {
    return next_syscall(number, a, b, c, d, e, f);
  }
  if (call == SYS_mmap || call == SYS_mprotect || call == SYS_pkey_mprotect) {
    before_protecting(static_cast<int>(c), __builtin_return_address(0));
  }
  return call_watched(call, {a, b, c, d, e, f});
}

MEMPROF_INTERPOSE int hook_prctl(int option, long a, long b, long c, long d) asm("prctl");
int hook_prctl(int option, long a, long b, long c, long d) {
  before_prctl(option, a, b);
  const int result = next_prctl(option, a, b, c, d);
  after_prctl(option, a, result);
  return result;
}

MEMPROF_INTERPOSE int hook_setns(int fd, int types) asm("setns");
int hook_setns(int fd, int types) {
  before_joining_namespace(fd, types);
  return next_setns(fd, types);
}

#if defined(__x86_64__)
MEMPROF_INTERPOSE int chroot(const char* path) noexcept {
  before_losing_files();
  return next_chroot(path);
}

MEMPROF_INTERPOSE int hook_ioctl(int fd, unsigned long request, void* argument) asm("ioctl");
int hook_ioctl(int fd, unsigned long request, void* argument) {
  before_ioctl(request);
  return next_ioctl(fd, request, argument);
}

MEMPROF_INTERPOSE void* shmat(int segment, const void* wanted, int flags) noexcept {
  before_protecting((flags & SHM_EXEC) != 0 ? PROT_EXEC : 0, __builtin_return_address(0));
  const MappingCall call;
  void* const address = next_shmat(segment, wanted, flags);
  if (has_signals()) {
    probing::note_changed_mappings();
  }
  return address;
}

MEMPROF_INTERPOSE int shmdt(const void* address) noexcept {
  const int result = next_shmdt(address);
  if (has_signals()) {
    probing::note_changed_mappings();
  }
  return result;
}
#endif

}  // namespace memprof::agent
