#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "memprof/base/huge_vector.h"
#include "memprof/query/distribution.h"

namespace memprof::query {

// A Bin and how often it was seen, in one word.
using BinCount = std::uint32_t;

void add_bin_counts(Distribution& distribution, std::span<const BinCount> histograms);
Distribution distribution_of(std::span<const BinCount> histograms);

// The level and latency of every sample, by row. A Distribution takes 2 KiB, which a million rows
// cannot each have. So a row's first samples are listed, at 4 bytes each, and only its later ones,
// which mostly repeat a Bin, are counted in a hash table.
class HistogramStore {
 public:
  static constexpr std::uint64_t kListedSamples = 64;
  static constexpr std::uint32_t kNoPlace = ~0U;

  HistogramStore();

  void list(std::uint32_t row, Bin bin) {
    if (row >> kCountBits >= lists_.size()) [[unlikely]] {
      lists_.resize((row >> kCountBits) + 1);
    }
    lists_[row >> kCountBits].push_back(row << kBinBits | bin);
  }

  // For count(). It is never zero.
  static std::uint64_t entry(std::uint32_t row, Bin bin) {
    return (std::uint64_t{row} + 1) << kBinBits | bin;
  }
  void count(std::span<const std::uint64_t> entries);

  // Adds each row's histograms to `out[places[row]]`, unless that place is kNoPlace.
  void collect(std::span<const std::uint32_t> places, std::span<std::vector<BinCount>> out) const;

 private:
  static constexpr unsigned kCountBits = 32 - kBinBits;

  std::uint64_t& slot_for(std::uint64_t entry);
  void grow();

  // An item is the low bits of a row and a Bin. The high bits choose the list.
  std::vector<std::deque<std::uint32_t>> lists_;
  // A slot is an entry and a count, so its low half is a BinCount.
  HugeVector<std::uint64_t> slots_;
  std::vector<std::uint64_t> full_slots_;  // copies, made when a count had no room to grow
  std::size_t used_slots_ = 0;
  unsigned shift_;  // from a hash to its slot
};

}  // namespace memprof::query
