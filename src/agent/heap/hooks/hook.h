#pragma once

#include <cstddef>

#include "heap/deferred.h"
#include "heap/heap_log.h"
#include "lifecycle.h"
#include "loader/loaded_objects.h"
#include "runtime/system_call.h"

// What the hooks of malloc, operator new and mmap have in common.
namespace memprof::agent::heap {

// Makes one object of nested calls, such as new[] calling new calling malloc.
struct Nesting {
  // An outer hook will log what the next inner one allocates. Every hook clears it as it returns,
  // so a new-handler's allocations are logged, and an exception or a longjmp cannot leave it set
  // for more than one call.
  bool covered = false;
  bool is_registered = false;
  void* remapping = nullptr;
};

extern constinit thread_local Nesting nesting;

// Starts the agent, and adopts the thread if libc made it for itself. True if tracking is on.
bool register_thread();

inline bool is_tracking() { return nesting.is_registered ? is_on() : register_thread(); }

// Where the program called a hook from. It must be taken in the hook itself.
struct HookCaller {
  const void* caller;
  const void* frame;
};

[[gnu::always_inline]] inline HookCaller this_call() {
  return {__builtin_return_address(0), __builtin_dwarf_cfa()};
}

// These are inlined so that the stack starts in the hook's caller.
template <typename Allocate>
[[gnu::always_inline]] inline void* hook_allocation(abi::HeapCall call, std::size_t size,
                                                    std::size_t element_size, Allocate allocate,
                                                    bool replaces_old_block = false) {
  const HookCaller from = this_call();
  if (loader_code.holds(from.caller) && is_loading()) [[unlikely]] {
    hide_needless_operators();
    before_new_code_runs();
  }
  if (!is_tracking()) {
    return allocate();
  }
  const bool is_nested = nesting.covered;
  nesting.covered = true;
  void* const address = allocate();
  nesting.covered = false;
  if (is_nested || address == nullptr) {
    return address;
  }
  const std::uint64_t key = site_key(from.caller, from.frame, size);
  if (!skips_quickly(key)) {
    consider_block(this_frame(), {call, address, size, element_size, replaces_old_block}, key);
  }
  return address;
}

void before_release(void* address, const void* caller);

// Does all that most releases need, with no frame. If not, before_release must be called.
[[gnu::always_inline]] inline bool releases_quickly(void* address) {
  if (!nesting.is_registered || loader_code.holds(__builtin_return_address(0))) [[unlikely]] {
    return false;
  }
  Leaf* const leaf = leaf_if_followed(address_of(address));
  return leaf == nullptr || forgets_quickly(*leaf, address_of(address));
}

// A nested call, such as free from delete, finds the block no longer followed.
template <typename Release>
[[gnu::always_inline]] inline void hook_release(void* address, Release release) {
  if (!releases_quickly(address)) [[unlikely]] {
    before_release(address, __builtin_return_address(0));
  }
  release();
}

}  // namespace memprof::agent::heap
