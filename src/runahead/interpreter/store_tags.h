#pragma once

#include <algorithm>
#include <cstdint>

#include "runahead/interpreter/bits.h"

namespace memprof::runahead {

// A number for each word that a burst has stored, so that what is known of a value follows it
// through memory as it does through registers. Zero is nothing. A store that takes another's slot
// makes it forget that one.
template <typename Tag>
class StoreTags {
 public:
  void reset() { std::ranges::fill(entries_, Entry{}); }

  void set(std::uint64_t address, Tag tag) {
    Entry& entry = entries_[slot_of(address / kWordBytes, kSlots)];
    if (tag != 0 || entry.word == word_of(address)) {
      entry = {word_of(address), tag};
    }
  }

  Tag at(std::uint64_t address) const {
    const Entry& entry = entries_[slot_of(address / kWordBytes, kSlots)];
    return entry.word == word_of(address) ? entry.tag : 0;
  }

 private:
  static constexpr unsigned kSlots = 128;
  static constexpr unsigned kWordBytes = 4;

  struct Entry {
    std::uint32_t word;
    Tag tag;
  };

  static std::uint32_t word_of(std::uint64_t address) {
    return static_cast<std::uint32_t>(address / kWordBytes);
  }

  Entry entries_[kSlots];
};

}  // namespace memprof::runahead
