#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/budget.h"
#include "heap/followed.h"
#include "heap/stack_walk.h"
#include "loader/loaded_objects.h"
#include "memprof/abi/heap_call.h"

// The heap log tells the recorder what the hooks see, as the records of channel/heap_records.h.
// Nothing here changes errno or calls the allocator. An allocation goes through these stages:
//
//   hooks/       call the real allocator, and make one allocation of nested calls
//   budget.h     may skip it
//   stack_walk.h finds its stack
//   deferred.h   may put off logging it until a tick meets it
//   entries.h    writes its record, and before that its stack if the recorder lacks it
//   log_rings.h  gives the ring for that
//   followed.h   notes its address, so that its release is logged and others cost nothing
//
// Around a fork the parent logs kForkBegin and kForkEnd, and the child kForked, all with one
// number. The recorder then gives the child a copy of the blocks that its parent had.
namespace memprof::agent::heap {

enum class Tracking : std::uint8_t { kUndecided, kOn, kOff };
extern constinit std::atomic<Tracking> tracking;
extern constinit CodeRange loader_code;

inline bool is_on() { return tracking.load(kRelaxed) == Tracking::kOn; }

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
struct UnfollowedBlock {
  Tag tag = kNotFollowed;
  bool was_old = false;  // If it was young, its site has been charged.
};
// Stops following a block, and logs nothing.
UnfollowedBlock forget_block(Leaf& leaf, void* block);
// Before the memory is given back.
void release_block(Leaf& leaf, void* block);
void log_unmap(void* address, std::size_t size);
// After it was, by a call that `began` with forget_block.
void log_released(void* address, std::uint64_t began);

// Ends tracking in a process whose linked-in allocator cannot be followed.
void give_way_to_own_allocator();

// Settles with the budget, and says how many allocations were skipped or deferred.
void log_counts();

inline void settle_if_due() {
  if (is_time_to_settle()) [[unlikely]] {
    log_counts();
  }
}

}  // namespace memprof::agent::heap
