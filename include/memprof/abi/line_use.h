#pragma once

#include <cstdint>

namespace memprof::abi {

// A 64-byte line that a burst was the first in a while to touch, and what the thread did with it.
// The agent sends it and files hold it as it is laid out here (docs/internals/file-format.md).
struct LineUse {
  // `used_bytes` is all that the thread uses on this visit: the burst saw it begin and end.
  static constexpr std::uint8_t kWhole = 1;
  // The instruction is part-way through a run of equal steps, or of short ones in one direction.
  static constexpr std::uint8_t kInScan = 2;
  // Its step is half of the one before, as in a binary search.
  static constexpr std::uint8_t kHalvesStep = 4;
  // The address comes, by links or indexes alone, from one that the same instruction fetched.
  static constexpr std::uint8_t kFeedsItself = 8;
  // The program prefetched it, or in its stead a line that the instruction came to after the notes.
  static constexpr std::uint8_t kPrefetched = 16;
  static constexpr std::uint8_t kStore = 32;
  // The address is a hash of what came from an earlier line, and no link or index.
  static constexpr std::uint8_t kHashed = 64;
  // It feeds itself, but no one word of the earlier line gives the address. Something else has a
  // say, as the input has in an automaton.
  static constexpr std::uint8_t kSteered = 128;

  // Of the first access.
  std::uint64_t ip = 0;
  std::uint64_t address = 0;
  std::uint64_t used_bytes = 0;   // a bit for each byte that any access of the burst touched
  std::int32_t step = 0;          // from the instruction's last address; zero if it had none
  std::uint16_t instruction = 0;  // how many the burst had run
  std::uint16_t cycles = 0;       // that the line took to load; zero if it was not timed
  // How many such lines had to arrive, one after another, before its address was known. Those of a
  // scan do not count.
  std::uint8_t depth = 0;
  std::uint8_t flags = 0;
  std::uint8_t reserved[6] = {};

  bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
  friend bool operator==(const LineUse&, const LineUse&) = default;
};
static_assert(sizeof(LineUse) == 40);

}  // namespace memprof::abi
