#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "memprof/report/distribution.h"

namespace memprof::report {

// A Mark and how often it was seen, in one word.
using Tally = std::uint32_t;

void add_tallies(Distribution& distribution, std::span<const Tally> tallies);
Distribution distribution_of(std::span<const Tally> tallies);

// The level and latency of every sample, by row. A Distribution takes 2 KiB, which a million rows
// cannot each have. So a row's first samples are listed, at 4 bytes each, and only its later ones,
// which mostly repeat a Mark, are counted in a hash table.
class MarkStore {
 public:
  static constexpr std::uint64_t kListedSamples = 64;
  static constexpr std::uint32_t kNoPlace = ~0U;

  MarkStore();

  void list(std::uint32_t row, Mark mark) {
    if (row >> kCountBits >= lists_.size()) [[unlikely]] {
      lists_.resize((row >> kCountBits) + 1);
    }
    lists_[row >> kCountBits].push_back(row << kMarkBits | mark);
  }

  // For count(). It is never zero.
  static std::uint64_t entry(std::uint32_t row, Mark mark) {
    return (std::uint64_t{row} + 1) << kMarkBits | mark;
  }
  void count(std::span<const std::uint64_t> entries);

  // Adds each row's tallies to `out[places[row]]`, unless that place is kNoPlace.
  void collect(std::span<const std::uint32_t> places, std::span<std::vector<Tally>> out) const;

 private:
  static constexpr unsigned kCountBits = 32 - kMarkBits;

  std::uint64_t& slot_for(std::uint64_t entry);
  void grow();

  // An item is the low bits of a row and a Mark. The high bits choose the list.
  std::vector<std::deque<std::uint32_t>> lists_;
  // A slot is an entry and a count, so its low half is a Tally.
  std::vector<std::uint64_t> slots_;
  std::vector<std::uint64_t> full_slots_;  // copies, made when a count had no room to grow
  std::size_t used_slots_ = 0;
  unsigned shift_;  // from a hash to its slot
};

}  // namespace memprof::report
