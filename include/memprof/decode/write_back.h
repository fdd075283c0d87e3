#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "memprof/decode/instruction.h"

namespace memprof::decode {

// Whether code goes on to store to the bytes that it has loaded, as in "load, add, store".
enum class WriteBack : std::uint8_t {
  kNotSeen,
  kPerhaps,  // after a conditional branch
  kSurely,
};

// Up to `size` bytes at an ELF address.
using ReadCode = std::function<std::vector<std::byte>(std::uint64_t address, std::uint64_t size)>;

// For the instruction at `address`, which loads `width` bytes. It looks a few dozen instructions
// ahead, and not past a call. Safe on any bytes.
WriteBack find_write_back(InstructionSet set, const ReadCode& read, std::uint64_t address,
                          unsigned width);

}  // namespace memprof::decode
