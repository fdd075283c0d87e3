#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace memprof::decode::arm64 {

inline constexpr std::size_t kWordBytes = 4;

// As a base it is the stack pointer, and elsewhere it reads as zero.
inline constexpr std::uint8_t kRegister31 = 31;

// An instruction, with the field names of the Arm Architecture Reference Manual.
struct CodeWord {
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

  // Both distances wrap if they are negative. That of adr is in bytes, and that of adrp in pages.
  constexpr std::uint64_t adr_distance() const {
    return static_cast<std::uint64_t>(signed_bits(23, 5) * 4 + bits(30, 29));
  }
  // In bytes, from a direct branch to its target. Nothing for any other instruction.
  constexpr std::optional<std::uint64_t> branch_distance() const {
    const auto words_in = [this](unsigned high, unsigned low) {
      return static_cast<std::uint64_t>(signed_bits(high, low)) * kWordBytes;
    };
    if (is_b_or_bl()) {
      return words_in(25, 0);
    }
    if (matches(0xff000000, 0x54000000) || matches(0x7e000000, 0x34000000)) {  // b.cond, cbz, cbnz
      return words_in(23, 5);
    }
    if (matches(0x7e000000, 0x36000000)) {  // tbz, tbnz
      return words_in(18, 5);
    }
    return std::nullopt;
  }
  constexpr bool is_b_or_bl() const { return matches(0x7c000000, 0x14000000); }
};

}  // namespace memprof::decode::arm64
