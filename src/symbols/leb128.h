#pragma once

#include <cstdint>

#include "memprof/base/bytes.h"

namespace memprof::symbols {

// DWARF's unsigned number of seven bits a byte. It also steps over a signed one.
inline std::uint64_t read_leb128(ByteCursor& cursor) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto next = cursor.read<std::uint8_t>();
    value |= std::uint64_t{next & 0x7fU} << shift;
    if ((next & 0x80U) == 0) {
      break;
    }
  }
  return value;
}

}  // namespace memprof::symbols
