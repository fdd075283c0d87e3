#pragma once

#include <cstdint>

#include "memprof/base/bytes.h"
#include "memprof/decode/instruction.h"

namespace memprof::decode {

// How much code bytes_written_back looks at.
inline constexpr std::size_t kWriteBackReach = 96;

// How many bytes are sure to be stored at the address that the first instruction of `code`
// accesses, by it or by one that follows with no branch between, as in "load, add, store".
// `address` is the code's ELF address. Safe on any bytes.
std::uint16_t bytes_written_back(InstructionSet set, Bytes code, std::uint64_t address);

}  // namespace memprof::decode
