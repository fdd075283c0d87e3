#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "memprof/unwind/frame_rule.h"

// The one unwinder: for allocations and ticks inside a program, and for a copy of a stack outside.
namespace memprof::unwind {

inline constexpr std::uint64_t kWordBytes = 8;

// Only these are followed from frame to frame.
struct Frame {
  std::uint64_t pc;
  std::uint64_t sp;
  std::uint64_t fp;
};

// All of an interrupted thread's, by DWARF number.
using Registers = std::array<std::uint64_t, kArm64.program_counter + 1>;

inline Frame frame_of(Architecture architecture, const Registers& registers) {
  return {registers[architecture.program_counter], registers[architecture.stack_pointer],
          registers[architecture.frame_pointer]};
}

// From x86-64's registers as a signal's frame has them: r8 to r15, di si bp bx dx ax cx sp ip.
template <typename Read>
Registers from_x86_signal_context(Read read_at_index) {
  constexpr std::array<std::uint8_t, 17> kNumbers{8, 9, 10, 11, 12, 13, 14, 15, 5,
                                                  4, 6, 3,  1,  0,  2,  7,  16};
  Registers registers{};
  for (std::size_t index = 0; index < kNumbers.size(); ++index) {
    registers[kNumbers[index]] = read_at_index(index);
  }
  return registers;
}

// A stack has `read(address)`, which gives zero if it cannot. One that wants to know which words a
// walk depends on also has these, in place of this base's.
template <typename Stack>
struct PlainStack {
  static void uses_frame_pointer(std::uint64_t /*value*/) {}
  // The address is zero if it is lost.
  std::uint64_t read_frame_pointer(std::uint64_t address) {
    return address != 0 ? static_cast<Stack*>(this)->read(address) : 0;
  }

 private:
  PlainStack() = default;
  friend Stack;
};

// Makes `frame` its caller's, with a pc of zero if the stack has none. False if the rule cannot be
// followed. `interrupted` is null for a frame that has made a call, which may change any register.
template <typename Stack>
[[gnu::always_inline]] inline bool step(Architecture architecture, FrameRule rule,
                                        const Registers* interrupted, Stack& stack, Frame& frame) {
  const auto words_from = [](std::uint64_t address, std::int64_t words) {
    return address + static_cast<std::uint64_t>(words) * kWordBytes;
  };
  if (!rule.can_step()) {
    return false;
  }
  std::uint64_t base = frame.sp;
  if (rule.base == architecture.frame_pointer) {
    stack.uses_frame_pointer(frame.fp);
    base = frame.fp;
  } else if (rule.base != architecture.stack_pointer) {
    base = interrupted != nullptr ? (*interrupted)[rule.base] : 0;
  }
  if (base == 0 || base % kWordBytes != 0) {
    return false;
  }
  std::uint64_t cfa = words_from(base, rule.cfa);
  if (rule.kind == FrameRule::kLoaded) {
    cfa = (stack.read(cfa) & ~(kWordBytes - 1)) + rule.loaded_plus * kWordBytes;
  }
  // Only a function that has called nothing can have no frame at all.
  if (rule.returns_by_register != 0 ? interrupted == nullptr || cfa < frame.sp : cfa <= frame.sp) {
    return false;
  }
  const std::uint64_t slot = words_from(cfa, rule.return_address);
  frame.pc = rule.returns_by_register != 0
                 ? (*interrupted)[static_cast<std::size_t>(rule.return_address)]
                 : stack.read(slot);
  std::uint64_t saved_at = words_from(slot, rule.frame_pointer);
  if (rule.frame_pointer_is == FrameRule::kAtFramePointer) {
    stack.uses_frame_pointer(frame.fp);
    saved_at = frame.fp;
  }
  if (rule.frame_pointer_is == FrameRule::kLost || saved_at % kWordBytes != 0) {
    frame.fp = stack.read_frame_pointer(0);
  } else if (rule.frame_pointer_is != FrameRule::kUnchanged && saved_at >= frame.sp) {
    // Below the stack pointer it has been popped already: compilers do not note that.
    frame.fp = stack.read_frame_pointer(saved_at);
  }
  frame.sp = cfa;
  return true;
}

// As the kernel's default for kernel.perf_event_max_stack.
inline constexpr std::size_t kMaxCallers = 127;

// A list of callers holds return addresses, innermost first, and these.
inline constexpr std::uint64_t kGuessed = std::uint64_t{1} << 63;  // a frame pointer led to it
inline constexpr std::uint64_t kCut = 0;  // it ends a list that stops short of the thread's start

enum class Ending : std::uint8_t {
  kOutermost,
  kZero,  // the stack itself says that nothing called, as Go's does
  kLost,
  kDeclined,  // by the visitor
};

constexpr bool is_whole(Ending ending) {
  return ending == Ending::kOutermost || ending == Ending::kZero;
}

// Walks from any instruction. `process` is a stack that also has `rule_at(address)`, and
// `has_failed()` for whether a read has. Where code has no rule, the frame pointer is tried.
template <typename Process>
class Walk {
 public:
  Walk(Architecture architecture, const Registers& interrupted, Process& process)
      : architecture_(architecture),
        process_(process),
        registers_(interrupted),
        frame_(frame_of(architecture, interrupted)) {}

  // Calls `visit(caller, sp)` while it gives true. `sp` is the caller's stack pointer.
  template <typename Visit>
  Ending run(Visit visit) {
    rule_ = process_.rule_at(frame_.pc);
    while (rule_.kind != FrameRule::kOutermost) {
      const Frame callee = frame_;
      const bool was_interrupted = is_interrupted_;
      const bool guesses = rule_.kind == FrameRule::kNone || !knows_stack_pointer_;
      if (guesses && frame_.fp == 0 && has_guessed_) {
        return Ending::kZero;
      }
      if (!(guesses ? follow_frame_pointer() : follow_rule()) || process_.has_failed()) {
        frame_ = callee;
        return Ending::kLost;
      }
      has_guessed_ = guesses;
      // Above the 48 bits of an address, arm64 may sign a return address.
      frame_.pc &= architecture_ == kArm64 ? (std::uint64_t{1} << 48) - 1 : UINT64_MAX;
      if (frame_.pc == 0) {
        return guesses || was_interrupted ? Ending::kLost : Ending::kZero;
      }
      // A call can be its function's last instruction, so readers look just before each address.
      const std::uint64_t caller = frame_.pc + (is_interrupted_ ? 1 : 0);
      rule_ = process_.rule_at(caller - 1);
      if (rule_.kind == FrameRule::kNotCode) {
        return Ending::kLost;
      }
      if (!visit(caller | (guesses ? kGuessed : 0), frame_.sp)) {
        return Ending::kDeclined;
      }
    }
    return Ending::kOutermost;
  }

  // The last that was reached.
  const Frame& frame() const { return frame_; }

 private:
  bool follow_rule() {
    if (rule_.kind == FrameRule::kSignal) {
      registers_ = saved_by_signal();
      frame_ = frame_of(architecture_, registers_);
      is_interrupted_ = true;
      return true;
    }
    const Registers* const registers = is_interrupted_ ? &registers_ : nullptr;
    is_interrupted_ = false;
    return step(architecture_, rule_, registers, process_, frame_);
  }

  bool follow_frame_pointer() {
    const std::uint64_t record = frame_.fp;
    if (record < frame_.sp || record % kWordBytes != 0) {
      return false;
    }
    frame_ = {process_.read(record + kWordBytes), record + 2 * kWordBytes, process_.read(record)};
    is_interrupted_ = false;
    knows_stack_pointer_ = architecture_ == kX86;  // where the record is at the frame's top
    return true;
  }

  // The stack pointer is at a ucontext_t, which on arm64 comes after a siginfo_t.
  Registers saved_by_signal() {
    const std::uint64_t first = frame_.sp + (architecture_ == kX86 ? 40 : 128 + 184);
    const auto read = [&](std::size_t index) { return process_.read(first + index * kWordBytes); };
    if (architecture_ == kX86) {
      return from_x86_signal_context(read);
    }
    Registers registers;
    std::size_t index = 0;
    std::ranges::generate(registers, [&] { return read(index++); });
    return registers;
  }

  Architecture architecture_;
  Process& process_;
  Registers registers_;
  Frame frame_;
  FrameRule rule_;
  bool is_interrupted_ = true;  // and so `registers_` are the frame's
  bool knows_stack_pointer_ = true;
  bool has_guessed_ = false;
};

}  // namespace memprof::unwind
