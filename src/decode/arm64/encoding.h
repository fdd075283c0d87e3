#pragma once

#include <cstddef>
#include <cstdint>

namespace memprof::decode::arm64 {

inline constexpr std::size_t kWordBytes = 4;

// As a base it is the stack pointer, and elsewhere it reads as zero.
inline constexpr std::uint8_t kRegister31 = 31;

// An instruction, with the field names of the Arm Architecture Reference Manual.
struct Word {
  std::uint32_t value = 0;

  constexpr bool matches(std::uint32_t mask, std::uint32_t pattern) const {
    return (value & mask) == pattern;
  }
  constexpr bool bit(unsigned position) const { return ((value >> position) & 1) != 0; }
  constexpr std::uint32_t bits(unsigned high, unsigned low) const {
    return (value << (31 - high)) >> (31 - high + low);
  }
  constexpr std::int64_t signed_bits(unsigned high, unsigned low) const {
    return static_cast<std::int32_t>(value << (31 - high)) >> (31 - high + low);
  }

  constexpr std::uint8_t rt() const { return static_cast<std::uint8_t>(bits(4, 0)); }  // or Rd
  constexpr std::uint8_t rn() const { return static_cast<std::uint8_t>(bits(9, 5)); }
  constexpr std::uint8_t rt2() const { return static_cast<std::uint8_t>(bits(14, 10)); }
  constexpr std::uint8_t rm() const { return static_cast<std::uint8_t>(bits(20, 16)); }  // or Rs
};

}  // namespace memprof::decode::arm64
