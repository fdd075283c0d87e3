#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "memprof/channel/heap_records.h"

namespace memprof::agent::heap {

struct FrameRegisters {
  std::uintptr_t pc;
  std::uintptr_t sp;
  std::uintptr_t fp;
};

// Of the function that this is inlined into. They are good until it returns.
[[gnu::always_inline]] inline FrameRegisters this_frame() {
  FrameRegisters frame;
#if defined(__x86_64__)
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
               : "=a"(frame.pc), "=c"(frame.sp), "=d"(frame.fp));
#else
  asm volatile("mov %2, x29; mov %1, sp; adr %0, ."
               : "=r"(frame.pc), "=r"(frame.sp), "=r"(frame.fp)
               :
               : "x30");
#endif
  return frame;
}

// The thread's own stack. Zeros if that is not known.
struct StackBounds {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
};

struct CallStack {
  std::array<std::uint64_t, channel::kDeepestStack> return_addresses;
  std::size_t depth;
  // Equal only for equal addresses in the same code, barring a 64-bit collision.
  std::uint64_t hash;
};

// Finds the callers of `frame` from .eh_frame, so frame pointers do not matter. It stops at code
// that has none, reads only readable memory, allocates nothing, and is safe in a signal handler.
void unwind(const FrameRegisters& frame, StackBounds bounds, CallStack& stack);

// For when code has been unloaded, and other code may take its addresses.
void forget_frame_rules();

}  // namespace memprof::agent::heap
