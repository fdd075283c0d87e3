#pragma once

#include <cstddef>

// What the scenarios of the allocations program share.

#define OWN_FRAME __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? void() : fail(#condition))

[[noreturn]] void fail(const char* condition);

// Says that the object at `start` is alive now, or with a size of zero that nothing is. With
// `made_here`, the caller allocated it, so their stacks agree beyond the innermost frame.
OWN_FRAME void expect(const char* label, void* start, std::size_t size, const char* call = "-",
                      bool made_here = true, std::size_t element_size = 0);

// The optimiser may not know what becomes of it.
template <typename T>
T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}
