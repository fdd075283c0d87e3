#pragma once

#include <cstdint>

// Freestanding: the agent includes this.
namespace memprof::abi {

// The outermost allocator call that made a heap object. The numbers are in recordings.
enum class HeapCall : std::uint8_t {
  kUnknown = 0,
  kMalloc = 1,
  kCalloc = 2,
  kRealloc = 3,  // and reallocarray
  kAligned = 4,  // memalign, posix_memalign, aligned_alloc, valloc, pvalloc
  kNew = 5,
  kNewArray = 6,
  kMmap = 7,  // anonymous memory only
  kMremap = 8,
};

}  // namespace memprof::abi
