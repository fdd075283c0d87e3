#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/unwinder.h"
#include "memprof/abi/heap_call.h"

// Tells the recorder what the hooks see. Nothing here changes errno or calls the allocator.
namespace memprof::agent::heap {

enum class Tracking : std::uint8_t { kUndecided, kOn, kOff };
extern constinit std::atomic<Tracking> tracking;

struct Allocation {
  abi::HeapCall call;
  void* address;
  std::size_t size;
  std::size_t element_size;
};

// For `began`: a reading of the log's clock from before a call that may fail.
std::uint64_t log_time();

// `hook` is the frame of the function that the program called.
void log_allocation(const FrameRegisters& hook, const Allocation& allocation);
void log_remap(const FrameRegisters& hook, void* old_address, std::size_t old_size, void* address,
               std::size_t size, std::uint64_t began);
// Before the memory is given back.
void log_release(void* address);
void log_unmap(void* address, std::size_t size);
// After it was.
void log_released(void* address, std::uint64_t began);

}  // namespace memprof::agent::heap
