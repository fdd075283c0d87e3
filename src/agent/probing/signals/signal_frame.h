#pragma once

#include <ucontext.h>

#include "probing/thread_ticks.h"

// The frame that the kernel builds to run a handler, for the signals that the agent delivers
// itself.
namespace memprof::agent::probing {

// `context` is in a frame that the kernel built. This copies that frame, as one for `signal`, to
// where the kernel would have put it without the agent, and makes `context` the start of the
// handler. The mask is left to the caller. False if the stack has no room.
bool push_signal_frame(const ThreadState& thread, ucontext_t& context, const HeldSignal& signal);

// Returning from a frame gives the thread the alternate stack that the frame names, and a runtime
// with user threads may return on another thread. This makes the frame name none.
void forget_alternate_stack(const ThreadState& thread, ucontext_t& context);

}  // namespace memprof::agent::probing
