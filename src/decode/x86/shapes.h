#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <Zydis/Zydis.h>

#include "memprof/base/bytes.h"

namespace memprof::decode::x86 {

// Where an instruction keeps a number. A size of zero means that it has none.
struct EncodedNumber {
  std::uint8_t offset = 0;
  std::uint8_t size = 0;

  // Sign-extended. `instruction` is whole.
  std::uint64_t value_in(Bytes instruction) const;
};

// As much of an instruction as it takes to walk through a function.
struct InstructionShape {
  std::uint8_t length = 0;
  EncodedNumber displacement;
  EncodedNumber immediate;
  bool rip_relative = false;  // the displacement counts from the next instruction
  bool branches = false;      // so does the immediate
  bool jumps_indirectly = false;
};

// Walking through functions is most of the recorder's work. A shape depends only on the bytes
// before the numbers, and functions repeat a few of those, so this remembers what Zydis said.
class ShapeReader {
 public:
  ShapeReader();

  // Of the instruction that `code` starts with. Nothing if that is cut short or invalid.
  std::optional<InstructionShape> read(Bytes code);

 private:
  struct Known {
    std::uint64_t key = 0;
    InstructionShape shape;
  };

  Known& slot_for(std::uint64_t key);

  ZydisDecoder decoder_{};
  std::array<Known, 1024> known_{};
};

}  // namespace memprof::decode::x86
