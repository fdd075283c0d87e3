#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "memprof/access/level.h"

namespace memprof::query {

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
inline constexpr unsigned kBinBits = 13;
static_assert(access::kLevelCount * kBucketCount <= 1U << kBinBits);

inline Bin bin_of(access::Level level, std::uint64_t latency) {
  return static_cast<Bin>(static_cast<unsigned>(level) << 8 | bucket_of(latency));
}

// How one row's accesses are spread over levels and latencies. Each sample counts for as many as it
// stands for, except where the name says samples.
struct Distribution {
  std::array<std::uint64_t, access::kLevelCount> level_samples{};
  std::array<std::uint64_t, access::kLevelCount> levels{};
  std::array<std::uint64_t, kBucketCount> buckets{};
  std::uint64_t measured_samples = 0;  // that have a latency

  void add(Bin bin, std::uint64_t samples, std::uint64_t occurrences) {
    level_samples[bin >> 8] += samples;
    levels[bin >> 8] += occurrences;
    buckets[bin & 0xff] += occurrences;
    measured_samples += (bin & 0xff) != 0 ? samples : 0;
  }
  void add(const Distribution& other);

  // The accesses that have a latency.
  std::uint64_t measured() const;
  // The least latency that `percent` of those do not exceed.
  std::optional<std::uint64_t> percentile(unsigned percent) const;
};

// The levels and latencies of one row, in no more room than its samples or a Distribution take.
class RowHistogram {
 public:
  void add(Bin bin, std::uint64_t occurrences);
  void add(const Distribution& counted);
  void reserve(std::size_t samples) { listed_.reserve(samples); }

  void add_to(Distribution& distribution) const;
  Distribution distribution() const;

 private:
  std::vector<std::uint64_t> listed_;  // each sample's occurrences, above its Bin
  std::unique_ptr<Distribution> counted_;
};

// The level and latency of every sample, by row. A Distribution takes 2 KiB, which a million rows
// cannot each have. So a row's first samples are listed, mostly at 4 bytes each, and it gets
// counters for the rest only once they take as much.
class HistogramStore {
 public:
  static constexpr std::uint64_t kListedSamples = 256;
  static constexpr std::uint32_t kNoPlace = ~0U;

  struct Entry {
    std::uint32_t row;
    Bin bin;
    bool is_among_first;
    std::uint64_t occurrences;
  };

  // Takes at most a batch.
  void add(std::span<const Entry> entries);

  // Adds each row's samples to `out[places[row]]`, unless that place is kNoPlace.
  void collect(std::span<const std::uint32_t> places, std::span<RowHistogram> out) const;

 private:
  // A sample is one word: the low bits of its row, its Bin, and a flag that its occurrences differ
  // from the last sample's. If so they follow, 31 bits to a word, with a flag for another word.
  struct List {
    std::deque<std::uint32_t> words;
    std::uint64_t occurrences = 0;  // of the last sample
  };

  // They take 1 KiB. The few samples of over 12,000 cycles or so stay listed.
  struct Counters {
    static constexpr std::size_t kBuckets = 91;

    struct OfLevel {
      std::uint64_t samples = 0;
      std::uint64_t occurrences = 0;
    };

    std::array<OfLevel, access::kLevelCount> levels;
    std::uint64_t unmeasured_samples = 0;
    std::array<std::uint64_t, kBuckets> buckets{};

    Distribution distribution() const;
  };

  void list(const Entry& entry);
  Counters& counters_of(std::uint32_t row);

  std::vector<List> lists_;                          // by the high bits of the row
  std::vector<std::unique_ptr<Counters>> counters_;  // by row
};

}  // namespace memprof::query
