#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "memprof/base/bytes.h"
#include "memprof/decode/code_image.h"
#include "memprof/decode/instruction.h"
#include "memprof/decode/timer_gaps.h"

namespace memprof::decode {

// The access that a timer interrupt followed.
struct RebuiltAccess {
  std::uint64_t ip = 0;       // of the access if op is a load or store, and otherwise as sampled
  std::uint64_t address = 0;  // zero if there is a gap
  std::uint8_t op = 0;
  std::optional<TimerGap> gap;
  // Where a load overwrote its address register: the same field of another element, or zero.
  std::uint64_t same_object = 0;
  bool is_fault = false;  // the tick stands for a page fault, and the access has yet to be made
};

// An instruction that faults has not run, and runs again when the kernel returns. x86 marks that
// with the resume flag of the saved registers, so a tick in the fault's handler, or one that was
// held until its end, can be told from a tick that followed an instruction. arm64 has no such mark.
//
// This gives the address of the instruction that is to run again, if the user registers say so.
std::optional<std::uint64_t> resumed_instruction(Bytes registers);

// Finds, for places in one binary, the instruction that is certain to have run last (see
// docs/internals/timer.md). Functions and recent places are remembered. For one thread at a time.
class AccessFinder {
 public:
  AccessFinder(InstructionSet set, std::unique_ptr<CodeImage> image);
  AccessFinder(const AccessFinder&) = delete;
  AccessFinder& operator=(const AccessFinder&) = delete;
  ~AccessFinder();

  // The thread was interrupted at `ip`, which is `image_address` in the image.
  RebuiltAccess rebuild(std::uint64_t image_address, std::uint64_t ip, Bytes registers);

 private:
  class InterruptPoints;
  std::unique_ptr<InterruptPoints> points_;
};

}  // namespace memprof::decode
