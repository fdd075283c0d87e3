#pragma once

#include <atomic>
#include <cstddef>

#include "heap/heap_log.h"
#include "heap/loaded_objects.h"

// What the hooks of malloc, operator new and mmap have in common.
namespace memprof::agent::heap {

// The allocator's own function. It is found without dlsym, which may itself allocate.
template <typename Function>
class Real {
 public:
  constexpr explicit Real(const char* name) : name_(name) {}

  Function* get() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      function = reinterpret_cast<Function*>(definition_after_agent(name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

// Makes one object of nested calls, such as new[] calling new calling malloc.
struct Nesting {
  // An outer hook will log what the next inner one allocates. Every hook clears it as it returns,
  // so a new-handler's allocations are logged, and an exception or a longjmp cannot leave it set
  // for more than one call.
  bool covered = false;
  bool has_met_agent = false;
  void* releasing = nullptr;
};

extern constinit thread_local Nesting nesting;

// See hide_exports_without_successor. Only the first call does anything.
void hide_needless_operators();
// Starts the agent, and gives it the threads that libc makes for itself. True if tracking is on.
bool meet_agent();

inline bool is_tracking() {
  return nesting.has_met_agent ? tracking.load(std::memory_order_relaxed) == Tracking::kOn
                               : meet_agent();
}

// These are inlined so that the stack starts in the hook's caller.
template <typename Allocate>
[[gnu::always_inline]] inline void* hook_allocation(abi::HeapCall call, std::size_t size,
                                                    std::size_t element_size, Allocate allocate) {
  if (!is_tracking()) {
    return allocate();
  }
  const bool is_nested = nesting.covered;
  nesting.covered = true;
  void* const address = allocate();
  nesting.covered = false;
  if (!is_nested && address != nullptr) {
    log_allocation(this_frame(), {call, address, size, element_size});
  }
  return address;
}

template <typename Release>
[[gnu::always_inline]] inline void hook_release(void* address, Release release) {
  if (address == nullptr || address == nesting.releasing || !is_tracking()) {
    release();
    return;
  }
  log_release(address);
  nesting.releasing = address;
  release();
  nesting.releasing = nullptr;
}

}  // namespace memprof::agent::heap
