#pragma once

#include <ucontext.h>

#include "probing/thread_ticks.h"

// A tick never wakes a system call: the kernel raises it on the way back to the program. But if
// something else has just ended the call, the kernel settles the call's fate by the tick's handler,
// and not by what ended it. This puts that right. `interrupted` is the context of a tick.
namespace memprof::agent::probing {

// Whether the thread is just back from a call that failed with EINTR, and no handler has run since.
bool has_fresh_interruption(const ucontext_t& context);
// Before a handler of the program's runs, which makes the EINTR its own.
void claim_interruption(ucontext_t& context);

// A call that a stop or the tick itself ended would have gone on, and now fails. This makes it go
// on. It is true if that was done by sleeping here, so that the context is no longer worth a
// sample.
bool resume_call(ThreadTicks& ticks, ucontext_t& interrupted);
// For a signal that comes after resume_call: the call fails after all.
void undo_resuming(ThreadTicks& ticks, ucontext_t& interrupted);

// For a signal that is to be dropped. False if it has ended a call that cannot just be made again.
bool repeat_call(ucontext_t& interrupted);

// The tick has SA_RESTART. For a signal that came with it and has not.
void fail_restarted_call(ucontext_t& interrupted);

}  // namespace memprof::agent::probing
