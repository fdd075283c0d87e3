#pragma once

#include <atomic>
#include <cstddef>

#include "heap/heap_log.h"
#include "lifecycle.h"
#include "loaded_objects.h"
#include "system_call.h"

// What the hooks of malloc, operator new and mmap have in common.
namespace memprof::agent::heap {

// Makes one object of nested calls, such as new[] calling new calling malloc.
struct Nesting {
  // An outer hook will log what the next inner one allocates. Every hook clears it as it returns,
  // so a new-handler's allocations are logged, and an exception or a longjmp cannot leave it set
  // for more than one call.
  bool covered = false;
  bool has_met_agent = false;
  void* remapping = nullptr;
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
  if (loader_code.holds(__builtin_return_address(0)) && is_loading()) [[unlikely]] {
    on_loaders_allocation();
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
  const FrameRegisters frame = this_frame();
  const SiteId site = site_of(address_of(__builtin_return_address(0)), frame.sp, size);
  if (!skips(site, size)) {
    follow_block(frame, {call, address, size, element_size}, site);
  } else if (Marks* const released_unseen = marks_if_followed(address_of(address))) [[unlikely]] {
    release_block(*released_unseen, address);
  } else {
    settle_if_due();
  }
  return address;
}

// A nested call, such as free from delete, finds the block no longer followed.
template <typename Release>
[[gnu::always_inline]] inline void hook_release(void* address, Release release) {
  if (is_tracking()) {
    // The loader frees its record of a library once it has unmapped it. Unlike a hook of dlclose,
    // this also sees the libraries that libc unloads, and comes before another can be loaded.
    if (loader_code.holds(__builtin_return_address(0)) && is_unloading()) [[unlikely]] {
      forget_frame_rules();
    }
    if (Marks* const marks = marks_if_followed(address_of(address))) {
      release_block(*marks, address);
    }
  }
  release();
}

}  // namespace memprof::agent::heap
