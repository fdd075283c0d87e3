#pragma once

// A hook may be called on a stack with a few hundred bytes to spare, as a coroutine's or a signal
// handler's. So whatever takes more is done on a stack that the agent keeps for the thread. None of
// the program's handlers ever runs there: a signal that comes meanwhile is delivered afterwards.
namespace memprof::agent {

void call_on_own_stack(void (*function)(void*), void* argument);
void call_with_ample_stack(void (*function)(void*), void* argument);

// Inlined, it would take its room from the caller's stack.
template <typename Work>
[[gnu::noinline]] void run_work(void* work) {
  (*static_cast<Work*>(work))();
}

// In a thread that the agent has not registered, the work is done where it is.
template <typename Work>
void on_own_stack(Work work) {
  call_on_own_stack(run_work<Work>, &work);
}

// The same, but it stays on a stack with plenty of room if to leave would mean blocking signals,
// which sends those for the process to another thread.
template <typename Work>
void with_ample_stack(Work work) {
  call_with_ample_stack(run_work<Work>, &work);
}

}  // namespace memprof::agent
