#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/access/data_object.h"

namespace memprof::access {

// A function on the stack of an allocation, inlined or not.
struct AllocationFrame {
  enum class FrameKind : std::uint8_t {
    kLibrary,  // of the standard library, a system header or an allocator
    kWrapper,  // gets memory for its caller, and neither knows nor cares what for
    kOwn,
  };

  FrameKind kind = FrameKind::kOwn;
  std::string function;  // demangled; empty if it has no name
  std::string line;      // "world.cc:40"; empty if it is not known
  // It is declared as an allocator is: it takes a size, and gives memory of no type.
  bool serves_memory = false;
  bool sizes_a_struct = false;  // it takes a size, and gives a pointer of some type
};

// The function that makes the call, then each that it is inlined into. Never empty.
std::vector<AllocationFrame> frames_of_call(const Call& call);

// "a std::pmr pool", if the frame is of a library's pool that is getting a chunk. Otherwise empty.
std::string_view library_pool_of(const AllocationFrame& frame);

// How many of a stack's first calls are inside a jemalloc that is linked into the program.
std::size_t calls_inside_allocator(std::span<const Call> calls);

}  // namespace memprof::access
