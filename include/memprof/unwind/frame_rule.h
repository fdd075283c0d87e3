#pragma once

#include <cstdint>

#include "memprof/unwind/frame_section.h"

namespace memprof::unwind {

// The DWARF numbers of the registers that a walk needs.
struct Architecture {
  std::uint8_t frame_pointer;
  std::uint8_t stack_pointer;
  std::uint8_t program_counter;

  bool operator==(const Architecture&) const = default;
};

inline constexpr Architecture kX86{6, 7, 16};
inline constexpr Architecture kArm64{29, 31, 32};

// How to step from a function to its caller, at one address. The canonical frame address (CFA) is
// the caller's stack pointer. Distances are in 8-byte words. It fits one word, and may be zero.
struct FrameRule {
  enum Kind : std::uint8_t {
    kNone,        // no table describes the code
    kUnreadable,  // its table asks for more than a rule can say
    kNotCode,
    kOutermost,  // a thread's first function
    kSignal,     // what a handler returns to: the kernel has saved every register on the stack
    kDirect,     // CFA = base + cfa
    kLoaded,     // CFA = (the word at base + cfa) + loaded_plus, where the stack was realigned
  };
  enum Saved : std::uint8_t { kUnchanged, kOnStack, kAtFramePointer, kLost };
  static constexpr int kFarBits = 20;
  static constexpr int kNearBits = 9;
  static constexpr int kPlusBits = 4;

  std::uint64_t kind : 3 = kNone;
  std::uint64_t base : 5 = 0;  // a register
  std::uint64_t loaded_plus : kPlusBits = 0;
  std::uint64_t returns_by_register : 1 = 0;
  std::uint64_t frame_pointer_is : 2 = kUnchanged;
  std::int64_t frame_pointer : kNearBits = 0;  // from the return address
  std::int64_t return_address : kFarBits = 0;  // from the CFA, or that register's number
  std::int64_t cfa : kFarBits = 0;

  bool can_step() const { return kind >= kDirect; }
  // Whether the frame pointer points at the caller's, with the return address beside it.
  bool has_frame_record(Architecture architecture) const {
    if (!can_step() || returns_by_register != 0) {
      return false;
    }
    // On arm64 the record may be anywhere in the frame, and gcc finds the CFA without it.
    return frame_pointer_is == kAtFramePointer ||
           (frame_pointer_is == kOnStack && frame_pointer == -1 &&
            (architecture == kArm64 || (base == architecture.frame_pointer && cfa == 2)));
  }
};

// glibc's loader has no rule for this much code from its entry point, which starts every program.
inline constexpr std::uint64_t kEntryCodeBytes = 0x60;

// `entry` is of `section`. It allocates nothing and takes no lock.
FrameRule read_frame_rule(const FrameSection& section, Architecture architecture,
                          const FrameEntry& entry, std::uint64_t address);

}  // namespace memprof::unwind
