#pragma once

#include <cstdint>
#include <cstring>

#include "memprof/freestanding/hash.h"

// Sizes are in bytes, from 1 to 8.
namespace memprof::runahead {

__extension__ using Uint128 = unsigned __int128;
__extension__ using Int128 = __int128;

constexpr std::uint64_t truncate(std::uint64_t value, unsigned size) {
  return value & (~std::uint64_t{0} >> (64 - 8 * size));
}

constexpr std::int64_t sign_extend(std::uint64_t value, unsigned size) {
  return static_cast<std::int64_t>(value << (64 - 8 * size)) >> (64 - 8 * size);
}

constexpr bool bit(std::uint64_t value, unsigned index) { return ((value >> index) & 1) != 0; }

constexpr bool sign_bit(std::uint64_t value, unsigned size) { return bit(value, 8 * size - 1); }

constexpr std::uint64_t low_bits(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

inline std::uint64_t read_element(const std::uint8_t* bytes, unsigned size) {
  std::uint64_t value = 0;
  if (size == 8) {
    std::memcpy(&value, bytes, 8);
    return value;
  }
  for (unsigned i = 0; i < size; ++i) {
    value |= std::uint64_t{bytes[i]} << (8 * i);
  }
  return value;
}

inline void write_element(std::uint8_t* bytes, unsigned size, std::uint64_t value) {
  if (size == 8) {
    std::memcpy(bytes, &value, 8);
    return;
  }
  for (unsigned i = 0; i < size; ++i) {
    bytes[i] = static_cast<std::uint8_t>(value >> (8 * i));
  }
}

// A slot in a table of `slots`, which is a power of two.
constexpr std::uint64_t slot_of(std::uint64_t key, std::uint64_t slots) {
  return (key * freestanding::kHashMultiplier >> 40) & (slots - 1);
}

constexpr std::uint64_t magnitude(std::int64_t value) {
  return value < 0 ? -static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value);
}

}  // namespace memprof::runahead
