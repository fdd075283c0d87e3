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

constexpr const char* heap_call_name(HeapCall call) {
  switch (call) {
    case HeapCall::kMalloc:
      return "malloc";
    case HeapCall::kCalloc:
      return "calloc";
    case HeapCall::kRealloc:
      return "realloc";
    case HeapCall::kAligned:
      return "aligned_alloc";
    case HeapCall::kNew:
      return "new";
    case HeapCall::kNewArray:
      return "new[]";
    case HeapCall::kMmap:
      return "mmap";
    case HeapCall::kMremap:
      return "mremap";
    default:
      return "allocation";
  }
}

}  // namespace memprof::abi
