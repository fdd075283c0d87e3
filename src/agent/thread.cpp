#include "thread.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <new>

#include "lifecycle.h"
#include "probing/probing.h"
#include "runtime/own_memory.h"
#include "runtime/system_call.h"
#include "session.h"

// Since glibc 2.32.
extern "C" [[gnu::weak, gnu::visibility("default")]] char __libc_single_threaded;  // NOLINT

namespace memprof::agent {

constinit thread_local ThreadState* current_thread = nullptr;

namespace {

constinit thread_local bool is_registered = false;

constinit std::atomic<ThreadState*> all_threads = nullptr;
constinit std::atomic<long> unused_threads = 0;
constinit std::atomic<bool> made_threads = false;
constinit bool is_fork_child = false;
constinit pthread_key_t exit_key = 0;
constinit bool has_exit_key = false;

ThreadState* take_unused_thread() {
  for (ThreadState* thread = first_thread(); thread != nullptr && unused_threads > 0;
       thread = thread->next) {
    if (!thread->in_use.load(kRelaxed) && !thread->in_use.exchange(true)) {
      --unused_threads;
      return thread;
    }
  }
  return nullptr;
}

// The program's own destructors may run in any round, so this one waits for the last.
void end_thread(void* value) {
  auto& thread = *static_cast<ThreadState*>(value);
  if (++thread.destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(exit_key, &thread);
    return;
  }
  const bool may_be_reused = !has_signals() || probing::end_thread(thread);
  if (session().settings.heap) {
    heap::on_thread_exit();
  }
  if (reports_tasks()) {
    channel::send_exit(session().channel, stamp(), {session().pid, thread.creator_tid});
  }
  current_thread = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (may_be_reused) {
    release_thread(thread);
  }
}

void enter_thread(ThreadState& thread) {
  is_registered = true;
  thread.tid = static_cast<std::uint32_t>(system_call(SYS_gettid));
  thread.destructor_rounds = 0;
  current_thread = &thread;
  pthread_setspecific(exit_key, &thread);
  if (reports_tasks() && thread.tid != session().pid) {
    channel::send_fork(session().channel, stamp(), {session().pid, thread.creator_tid});
    // Its creator may have renamed it already, and the fork's record would undo that.
    report_name(false);
  }
  if (session().settings.heap) {
    heap::on_thread_start(thread.stack_low, thread.stack_high);
  }
  if (has_signals()) {
    probing::begin_thread(thread);
  }
}

void find_initial_stack(ThreadState& thread) {
  constexpr rlim_t kLargestBelieved = rlim_t{1} << 30;
  rlimit limit{};
  system_call(SYS_prlimit64, 0, RLIMIT_STACK, nullptr, &limit);
  // The kernel puts these bytes just above the arguments' pointers, and so above every frame.
  thread.stack_high = getauxval(AT_RANDOM);
  thread.stack_low = thread.stack_high - std::min(limit.rlim_cur, kLargestBelieved);
}

}  // namespace

ThreadState* first_thread() { return all_threads.load(std::memory_order_acquire); }

std::uint32_t own_tid() {
  const ThreadState* const thread = current_thread;
  return thread != nullptr ? thread->tid : static_cast<std::uint32_t>(system_call(SYS_gettid));
}

ThreadState* reserve_thread() {
  if (!has_exit_key || !may_call(SYS_gettid)) {
    return nullptr;
  }
  ThreadState* thread = take_unused_thread();
  if (thread == nullptr) {
    // The top of the stack shares a page with the rest.
    constexpr std::size_t kOffset =
        kGuestStackBytes + kOwnStackBytes + kSmallestPageBytes - sizeof(ThreadState);
    auto* const memory = static_cast<char*>(allocate_pages(kOffset + sizeof(ThreadState)));
    if (memory == nullptr) {
      return nullptr;
    }
    thread = new (memory + kOffset) ThreadState{.next = first_thread(), .in_use = true};
    while (!all_threads.compare_exchange_weak(thread->next, thread)) {
    }
  }
  thread->creator_tid = own_tid();
  thread->stack_low = 0;
  thread->stack_high = 0;
  return thread;
}

void release_thread(ThreadState& thread) {
  thread.in_use = false;
  ++unused_threads;
}

void start_first_thread() {
  // Only the first 32 keys can be set without a call of calloc.
  constexpr pthread_key_t kKeysInTheDescriptor = 32;
  has_exit_key = pthread_key_create(&exit_key, end_thread) == 0 && exit_key < kKeysInTheDescriptor;
  ThreadState* const thread = reserve_thread();
  if (thread == nullptr) {
    report_unsampled(channel::UnsampledReason::kOther);
    return;
  }
  if (thread->creator_tid == session().pid) {
    find_initial_stack(*thread);
  }
  enter_thread(*thread);
}

void begin_thread(ThreadState& thread, std::uintptr_t routine_stack_top) {
  // libc puts a thread's descriptor at the top of its stack.
  thread.stack_high = pthread_self();
  thread.stack_low = thread.stack_high - std::min(thread.stack_bytes, thread.stack_high);
  enter_thread(thread);
  // The descriptor is part of the stack's size, so the true bottom is higher by less than this.
  constexpr std::uintptr_t kLargestDescriptor = 4096;
  const std::uintptr_t bottom = thread.stack_low + kLargestDescriptor;
  if (ensure_started() && bottom < routine_stack_top) {
    channel::send_stack(session().channel, stamp(), bottom, routine_stack_top - bottom);
  }
}

void adopt_thread() {
  // If this call is the one that starts the agent, that registers the thread as the first.
  if (is_registered || !ensure_started() || is_registered) {
    return;
  }
  is_registered = true;
  note_new_thread();
  if (ThreadState* const thread = is_borrowing_memory() ? nullptr : reserve_thread()) {
    const int saved_errno = errno;
    thread->creator_tid = session().pid;
    if (has_signals()) {
      probing::reclaim_tick_signal();
    }
    enter_thread(*thread);
    errno = saved_errno;
  }
}

void forget_other_threads() {
  is_fork_child = true;
  made_threads = false;
  long unused = 0;
  for (ThreadState* thread = first_thread(); thread != nullptr; thread = thread->next) {
    const bool is_own = thread == current_thread;
    // Written only if it changes, since the first write to a page copies it.
    if (!is_own && thread->in_use) {
      thread->in_use = false;
    }
    unused += is_own ? 0 : 1;
  }
  unused_threads = unused;
  if (current_thread != nullptr) {
    current_thread->tid = session().pid;
  }
}

void note_new_thread() { made_threads = true; }

bool may_have_other_threads() {
  return made_threads ||
         (!is_fork_child && &__libc_single_threaded != nullptr && __libc_single_threaded == 0);
}

}  // namespace memprof::agent
