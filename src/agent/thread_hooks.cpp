#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <string_view>

#include "interpose.h"
#include "lifecycle.h"
#include "probing/probing.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent {
namespace {

using PosixRoutine = void*(void*);
using StandardRoutine = int(void*);

constinit Next<int(pthread_t*, const pthread_attr_t*, PosixRoutine*, void*)> next_pthread_create{
    "pthread_create"};
constinit Next<int(thrd_t*, StandardRoutine*, void*)> next_thrd_create{"thrd_create"};
constinit Next<int(pthread_t, const char*)> next_pthread_setname{"pthread_setname_np"};

// The routine is a tail call, so that the thread's stack holds no frame of the agent's.
template <typename Routine>
auto run_thread(void* reserved) {
  auto& thread = *static_cast<ThreadState*>(reserved);
  begin_thread(thread, reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()));
  return reinterpret_cast<Routine*>(thread.routine)(thread.argument);
}

[[gnu::noinline]] std::size_t stack_bytes_of(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  if (attributes == nullptr) {
    pthread_attr_init(&defaults);
  }
  std::size_t bytes = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

// glibc installs its own handler for the tick's signal when it makes its first thread.
void after_libc_made_a_thread() {
  if (has_signals()) {
    probing::reclaim_tick_signal();
  }
}

// `create` gives zero for success, as both pthread_create and thrd_create do.
template <typename Routine, typename Create>
int create_thread(const pthread_attr_t* attributes, Routine* routine, void* argument,
                  Create create) {
  note_new_thread();
  ThreadState* const thread = ensure_started() ? reserve_thread() : nullptr;
  if (thread != nullptr) {
    thread->routine = reinterpret_cast<void*>(routine);
    thread->argument = argument;
    thread->stack_bytes = stack_bytes_of(attributes);
  }
  const int result =
      thread != nullptr ? create(run_thread<Routine>, thread) : create(routine, argument);
  if (thread != nullptr && result != 0) {
    release_thread(*thread);
  }
  after_libc_made_a_thread();
  return result;
}

}  // namespace

MEMPROF_INTERPOSE int pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                                     PosixRoutine* routine, void* argument) noexcept {
  return create_thread(attributes, routine, argument, [&](PosixRoutine* start, void* value) {
    return next_pthread_create(handle, attributes, start, value);
  });
}

MEMPROF_INTERPOSE int thrd_create(thrd_t* handle, StandardRoutine* routine, void* argument) {
  static_assert(thrd_success == 0);
  return create_thread(nullptr, routine, argument, [&](StandardRoutine* start, void* value) {
    return next_thrd_create(handle, start, value);
  });
}

MEMPROF_INTERPOSE int pthread_setname_np(pthread_t handle, const char* name) noexcept {
  const int result = next_pthread_setname(handle, name);
  clockid_t clock = 0;
  if (result == 0 && reports_tasks() && pthread_getcpuclockid(handle, &clock) == 0) {
    channel::Stamp named = stamp();
    named.tid = static_cast<std::uint32_t>(~(clock >> 3));  // How the kernel numbers CPU clocks.
    channel::send_comm(session().channel, named, std::string_view(name), false);
  }
  return result;
}

// The functions for which libc may start a thread without calling pthread_create by that name.
// None has more than four arguments, and each gives an int.
#define MEMPROF_MAY_START_A_THREAD(name)                                 \
  static constinit Next<int(long, long, long, long)> next_##name{#name}; \
  MEMPROF_INTERPOSE int hook_##name(long, long, long, long) asm(#name);  \
  int hook_##name(long first, long second, long third, long fourth) {    \
    if (next_##name.get() == nullptr) {                                  \
      errno = ENOSYS;                                                    \
      return -1;                                                         \
    }                                                                    \
    const int result = next_##name(first, second, third, fourth);        \
    after_libc_made_a_thread();                                          \
    return result;                                                       \
  }

#if defined(__x86_64__)
MEMPROF_MAY_START_A_THREAD(timer_create)
MEMPROF_MAY_START_A_THREAD(mq_notify)
MEMPROF_MAY_START_A_THREAD(getaddrinfo_a)
MEMPROF_MAY_START_A_THREAD(aio_read)
MEMPROF_MAY_START_A_THREAD(aio_read64)
MEMPROF_MAY_START_A_THREAD(aio_write)
MEMPROF_MAY_START_A_THREAD(aio_write64)
MEMPROF_MAY_START_A_THREAD(aio_fsync)
MEMPROF_MAY_START_A_THREAD(aio_fsync64)
MEMPROF_MAY_START_A_THREAD(lio_listio)
MEMPROF_MAY_START_A_THREAD(lio_listio64)
#endif

}  // namespace memprof::agent
