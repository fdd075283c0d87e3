#pragma once

#include <cstdint>

#include "memprof/decode/instruction.h"

namespace memprof::decode {

// What an atomic instruction does with the value that was in memory.
enum class Update : std::uint8_t {
  kNotAtomic,
  kCombine,  // adds to it or sets bits of it, and does not return it
  kFetch,    // the same but returns it, or stores only if it is the one expected
  kSwap,     // replaces it and returns it, as a spin lock does
};

// Of the instruction that `code` starts with. Safe on any bytes.
Update update_of(InstructionSet set, Bytes code);

}  // namespace memprof::decode
