#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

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

}  // namespace memprof::query
