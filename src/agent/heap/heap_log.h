#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/budget.h"
#include "heap/followed.h"
#include "heap/unwinder.h"
#include "loaded_objects.h"
#include "memprof/abi/heap_call.h"

// Tells the recorder what the hooks see. Nothing here changes errno or calls the allocator.
namespace memprof::agent::heap {

enum class Tracking : std::uint8_t { kUndecided, kOn, kOff };
extern constinit std::atomic<Tracking> tracking;
extern constinit CodeRange loader_code;

struct Allocation {
  abi::HeapCall call;
  void* address;
  std::size_t size;
  std::size_t element_size;
  bool replaces_old_block = false;
};

// For `began`: a reading of the log's clock from before a call that may fail.
std::uint64_t log_time();

// `hook` is the frame of the function that the program called.
// Follows a block of the allocator's, if the budget allows.
void consider_block(const FrameRegisters& hook, const Allocation& allocation, std::uint64_t key);
void log_mapping(const FrameRegisters& hook, void* address, std::size_t size);
void log_remap(const FrameRegisters& hook, void* old_address, std::size_t old_size, void* address,
               std::size_t size, std::uint64_t began);
struct Forgotten {
  Tag tag = kNotFollowed;
  bool was_old = false;  // If it was young, its site has been charged.
};
// Stops following a block, and logs nothing.
Forgotten forget_block(Leaf& leaf, void* block);
// Before the memory is given back.
void release_block(Leaf& leaf, void* block);
void log_unmap(void* address, std::size_t size);
// After it was, by a call that `began` with forget_block.
void log_released(void* address, std::uint64_t began);

// Settles with the budget, and says how many allocations were skipped or deferred.
void log_counts();

inline void settle_if_due() {
  if (is_time_to_settle()) [[unlikely]] {
    log_counts();
  }
}

}  // namespace memprof::agent::heap
