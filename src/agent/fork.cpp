#include "fork.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>

#include "exec/launch.h"
#include "interpose.h"
#include "lifecycle.h"
#include "memprof/channel/attach.h"
#include "probing/probing.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent {
namespace {

using CloneFunction = int(void*);

constinit Next<pid_t()> next_fork_without_handlers{"_Fork"};
constinit Next<int(CloneFunction*, void*, int, void*, pid_t*, void*, pid_t*)> next_clone{"clone"};
constinit Next<void(int)> next_exit{"_exit"};

// From before the fork: by the time that the child runs, its parent may be another program.
struct ForkingThread {
  std::uint64_t time = 0;
  std::uint64_t map_version = 0;
  std::uint32_t tid = 0;
};
constinit thread_local ForkingThread forking;

struct CloneStart {
  CloneFunction* function;
  void* argument;
};

int run_clone(void* copied) {
  const CloneStart start = *static_cast<CloneStart*>(copied);
  after_fork_in_child();
  return start.function(start.argument);
}

[[noreturn]] void exit_now(int status) {
  end_process();
  next_exit(status);
  __builtin_unreachable();
}

}  // namespace

void watch_forks() { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

void before_fork() {
  if (!ensure_started()) {
    return;
  }
  if (session().settings.heap) {
    heap::before_fork();
  }
  if (reports_tasks()) {
    const std::uint64_t map_version = has_signals() ? probing::map_version() : 0;
    const channel::Stamp now = stamp();
    forking = {.time = now.time, .map_version = map_version, .tid = now.tid};
  }
}

void after_fork_in_parent() {
  note_child_through_libc();
  if (ensure_started() && session().settings.heap) {
    heap::after_fork_in_parent();
  }
}

void after_fork_in_child() {
  const channel::Owner parent{session().pid, forking.tid};
  const long pid = system_call(SYS_getpid);
  session().pid = failed(pid) ? parent.pid : static_cast<std::uint32_t>(pid);
  if (has_signals()) {
    probing::forget_parent(forking.map_version);
  }
  forget_other_threads();
  forget_parents_shells();
  if (!ensure_started()) {
    return;
  }
  if (const auto reason = failed(pid)
                              ? channel::UnsampledReason::kSeccomp
                              : channel::check_namespaces(session().channel.identity(), true)) {
    retire(*reason);
    return;
  }
  if (reports_tasks()) {
    channel::Stamp birth = stamp();
    birth.time = forking.time;
    channel::send_fork(session().channel, birth, parent);
  }
  if (session().settings.heap) {
    heap::after_fork_in_child();
  }
  if (has_signals() && current_thread != nullptr) {
    probing::start_ticks(*current_thread);
  }
}

int clone_unseen(CloneFunction* function, void* stack, int flags, void* argument) {
  return next_clone(function, stack, flags, argument, nullptr, nullptr, nullptr);
}

MEMPROF_INTERPOSE pid_t hook_fork_without_handlers() asm("_Fork");
pid_t hook_fork_without_handlers() {
  if (next_fork_without_handlers.get() == nullptr) {
    errno = ENOSYS;
    return -1;
  }
  return watched_fork([] { return next_fork_without_handlers(); });
}

// A child that shares its parent's memory, or has other thread-local storage, gets no ticks until
// it execs.
MEMPROF_INTERPOSE int hook_clone(CloneFunction* function, void* stack, int flags, void* argument,
                                 pid_t* parent_tid, void* storage, pid_t* child_tid) asm("clone");
int hook_clone(CloneFunction* function, void* stack, int flags, void* argument, pid_t* parent_tid,
               void* storage, pid_t* child_tid) {
  if ((flags & CLONE_FILES) != 0) {
    note_new_thread();
  }
  if ((flags & (CLONE_VM | CLONE_SETTLS)) != 0 || function == nullptr) {
    return next_clone(function, stack, flags, argument, parent_tid, storage, child_tid);
  }
  CloneStart start{function, argument};
  before_fork();
  const int child = next_clone(run_clone, stack, flags, &start, parent_tid, storage, child_tid);
  after_fork_in_parent();
  return child;
}

MEMPROF_INTERPOSE void _exit(int status) { exit_now(status); }
MEMPROF_INTERPOSE void _Exit(int status) noexcept { exit_now(status); }

}  // namespace memprof::agent
