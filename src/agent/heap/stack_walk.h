#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "memprof/channel/heap_records.h"
#include "memprof/unwind/walk.h"
#include "runtime/system_call.h"
#include "unwinding/frame_rules.h"

namespace memprof::agent::heap {

using FrameRegisters = unwind::Frame;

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

struct StackSummary {
  // Equal only for equal addresses in the same code, barring a 64-bit collision.
  std::uint64_t hash = 0;
  std::uint32_t depth = 0;
  bool is_remembered = false;  // It took no walk.
};

using ReturnAddresses = std::array<std::uint64_t, channel::kDeepestStack>;

// Finds the callers of `frame`, which is making a call. It stops at code that has no rule, reads
// only readable memory, allocates nothing, and is safe in a signal handler.
StackSummary walk_stack(const FrameRegisters& frame, StackBounds bounds,
                        ReturnAddresses& addresses);

// The words of the stack that decided an earlier walk. If they are the same again, so is the
// result, and they can all be compared at once, where a walk must wait for each before it finds the
// next.
struct WalkMemo {
  static constexpr std::size_t kMostWords = channel::kDeepestStack + 8;

  // With the first `word_count` words.
  [[gnu::always_inline]] bool holds_for(const FrameRegisters& frame, std::size_t word_count) const {
    if (start.pc != frame.pc || start.sp != frame.sp || epoch != code_epoch.load(kRelaxed) ||
        (uses_frame_pointer && start.fp != frame.fp)) {
      return false;
    }
    std::uintptr_t differences = 0;
    for (const Word& word : std::span(words.data(), word_count)) {
      differences |= *pointer_to<std::uintptr_t>(word.address) ^ word.value;
    }
    return differences == 0;
  }

  std::uint64_t note;  // its owner's, until the next walk clears it
  FrameRegisters start;
  std::uint64_t epoch;  // zero if it holds no walk
  StackSummary summary;
  std::uint32_t count;
  bool uses_frame_pointer;  // that of `start`
  struct Word {
    std::uintptr_t address;
    std::uintptr_t value;
  };
  std::array<Word, kMostWords> words;
};

// The same with next to no stack, by the rules that walk_stack has learnt. The hash is zero if one
// is missing. `memo` starts as zeros, and is for one thread.
StackSummary summarize_known_stack(const FrameRegisters& frame, StackBounds bounds, WalkMemo& memo);

// From now on a walk ends sooner, and also where a function has called itself. That leaves the
// frames that name an allocation, in far fewer different stacks.
void shorten_stacks();

}  // namespace memprof::agent::heap
