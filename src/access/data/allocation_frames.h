#pragma once

#include <string>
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
};

// The function that makes the call, then each that it is inlined into. Never empty.
std::vector<AllocationFrame> frames_of_call(const Call& call);

}  // namespace memprof::access
