#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "memprof/abi/data_source.h"

namespace memprof::query {

// Where an access was served, coarsely enough for a row's split to fit on its line.
enum class LevelGroup : std::uint8_t {
  kL1,
  kFillBuffer,
  kL1OrL2,
  kL2,
  kL2OrL3,
  kL3,
  kL3OrRam,
  kRam,
  kOtherCoreOrRam,
  kRemote,
  kOther,
  kStreaming,
  kUnknown,
};
inline constexpr std::size_t kLevelCount = 13;

// Those that name two places, and kStreaming, come only from the second, which is for timed loads.
LevelGroup level_of(const abi::DataSource& source);
LevelGroup timed_level_of(const abi::DataSource& source);

// Latencies fall into buckets whose middle is within 4.5% of all that they hold. Bucket 0 is for
// samples that have no latency.
inline constexpr std::size_t kBucketCount = 256;
inline constexpr std::size_t kTabulatedLatencies = 4096;
extern const std::array<std::uint8_t, kTabulatedLatencies> kBucketOfLatency;  // NOLINT(*-naming)
std::uint8_t search_bucket(std::uint64_t latency);

inline std::uint8_t bucket_of(std::uint64_t latency) {
  return latency < kTabulatedLatencies ? kBucketOfLatency[latency] : search_bucket(latency);
}

// A sample's level and bucket in one small number.
using Bin = std::uint16_t;
inline constexpr unsigned kBinBits = 12;

inline Bin bin_of(LevelGroup level, std::uint64_t latency) {
  return static_cast<Bin>(static_cast<unsigned>(level) << 8 | bucket_of(latency));
}

// How one row's samples are spread over levels and latencies.
struct Distribution {
  std::array<std::uint64_t, kLevelCount> levels{};
  std::array<std::uint64_t, kBucketCount> buckets{};

  void add(Bin bin, std::uint64_t samples) {
    levels[bin >> 8] += samples;
    buckets[bin & 0xff] += samples;
  }

  // The samples that have a latency.
  std::uint64_t measured() const;
  // The least latency that `percent` of those do not exceed.
  std::optional<std::uint64_t> percentile(unsigned percent) const;
};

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
  std::vector<std::uint64_t> slots_;
  std::vector<std::uint64_t> full_slots_;  // copies, made when a count had no room to grow
  std::size_t used_slots_ = 0;
  unsigned shift_;  // from a hash to its slot
};

}  // namespace memprof::query
