#pragma once

#include <algorithm>
#include <cstdint>

#include "runahead/interpreter/bits.h"

namespace memprof::runahead {

// The source lines of the words that a burst has stored, so that a value is followed through memory
// as it is through registers. A store that takes another's slot makes it forget that one.
class StoredSources {
 public:
  void reset() { std::ranges::fill(entries_, 0); }

  void set(std::uint64_t address, std::uint8_t source) {
    std::uint32_t& entry = entries_[slot_of(address / kWordBytes, kSlots)];
    if (source != 0 || (entry & ~kSourceBits) == tag_of(address)) {
      entry = tag_of(address) | source;
    }
  }

  std::uint8_t at(std::uint64_t address) const {
    const std::uint32_t entry = entries_[slot_of(address / kWordBytes, kSlots)];
    return (entry & ~kSourceBits) == tag_of(address) ? static_cast<std::uint8_t>(entry) : 0;
  }

 private:
  static constexpr unsigned kSlots = 128;
  static constexpr unsigned kWordBytes = 4;
  static constexpr std::uint32_t kSourceBits = 0xff;

  static std::uint32_t tag_of(std::uint64_t address) {
    return static_cast<std::uint32_t>(address / kWordBytes << 8);
  }

  std::uint32_t entries_[kSlots];
};

}  // namespace memprof::runahead
