#pragma once

#include "runahead/decoder/instruction.h"
#include "runahead/interpreter/bits.h"

// The status flags that arithmetic leaves. Operands are already cut to `size` bytes.
namespace memprof::runahead {

constexpr std::uint32_t flag_if(bool is_set, std::uint32_t flag) { return is_set ? flag : 0; }

constexpr std::uint32_t result_flags(std::uint64_t result, unsigned size) {
  return flag_if(truncate(result, size) == 0, kZero) | flag_if(sign_bit(result, size), kSign) |
         flag_if(__builtin_parity(result & 0xff) == 0, kParity);
}

// These two hold with a carry in as well.
constexpr std::uint32_t sum_flags(std::uint64_t a, std::uint64_t b, std::uint64_t sum,
                                  unsigned size) {
  return result_flags(sum, size) | static_cast<std::uint32_t>((a ^ b ^ sum) & kAdjust) |
         flag_if(sign_bit((a & b) | ((a | b) & ~sum), size), kCarry) |
         flag_if(sign_bit((a ^ sum) & (b ^ sum), size), kOverflow);
}

constexpr std::uint32_t difference_flags(std::uint64_t a, std::uint64_t b, std::uint64_t difference,
                                         unsigned size) {
  return result_flags(difference, size) |
         static_cast<std::uint32_t>((a ^ b ^ difference) & kAdjust) |
         flag_if(sign_bit((~a & b) | ((~a | b) & difference), size), kCarry) |
         flag_if(sign_bit((a ^ b) & (a ^ difference), size), kOverflow);
}

}  // namespace memprof::runahead
