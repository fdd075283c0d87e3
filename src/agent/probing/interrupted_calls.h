#pragma once

#include <ucontext.h>

#include <cerrno>
#include <csignal>

#include "probing/thread_ticks.h"

// A tick never interrupts a system call: the kernel raises it on the way back to the program. But
// if one of the program's signals has just ended the call, the tick is delivered first, and the
// kernel then settles the call's fate by the tick's flags and mask. This puts that right.
namespace memprof::agent::probing {

// For the tick's handler, with all signals blocked.
void repair_interrupted_call(ThreadTicks& ticks, ucontext_t& interrupted);

// For a call that waits with a mask of its own. Delivering the tick puts the thread's usual mask
// back, so the signal that ended the wait would stay pending and its handler not run.
template <typename Wait>
int wait_with_mask(const sigset_t* mask, Wait wait) {
  ThreadTicks* const ticks = mask != nullptr ? current_ticks() : nullptr;
  if (ticks == nullptr) {
    return wait();
  }
  const int saved_errno = errno;
  for (;;) {
    ticks->overtaken = 0;
    const int result = wait();
    if (result != -1 || errno != EINTR || (ticks->overtaken & ~kernel_set(*mask)) == 0) {
      return result;
    }
    errno = saved_errno;
  }
}

}  // namespace memprof::agent::probing
