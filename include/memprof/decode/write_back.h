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

struct FoundStore {
  WriteBack write_back = WriteBack::kNotSeen;
  // The addresses of the store, and of the first of the instructions that lead to it with no
  // branch. A thread that is seen from one to the other does store.
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

// Up to `size` bytes at an ELF address.
using ReadCode = std::function<std::vector<std::byte>(std::uint64_t address, std::uint64_t size)>;

// For the instruction at `address`, which loads `width` bytes. It looks a few dozen instructions
// ahead, and not past a call. Safe on any bytes.
FoundStore find_write_back(InstructionSet set, const ReadCode& read, std::uint64_t address,
                           unsigned width);

}  // namespace memprof::decode
