#include "memprof/report/distribution.h"

#include <algorithm>
#include <numeric>

namespace memprof::report {
namespace {

struct Bucket {
  std::uint64_t lowest;
  std::uint64_t middle;
};

// Exact up to 22. The last bucket starts at more than 10 s of cycles.
constexpr std::array<Bucket, kBucketCount> kBuckets = [] {
  std::array<Bucket, kBucketCount> buckets{};
  std::uint64_t lowest = 0;
  for (Bucket& bucket : buckets) {
    bucket = {lowest, lowest * 1045 / 1000};
    lowest = bucket.middle * 1000 / 955 + 1;
  }
  return buckets;
}();

Level numbered_level(const abi::DataSource& source) {
  // One hop is another core of the same node.
  if (source.remote) {
    return source.hops == 1 ? Level::kOther : Level::kRemote;
  }
  switch (source.lvl_num) {
    case abi::kLvlNumL0:
    case abi::kLvlNumL1:
      return Level::kL1;
    case abi::kLvlNumFillBuffer:
      return Level::kFillBuffer;
    case abi::kLvlNumL2:
      return Level::kL2;
    case abi::kLvlNumL3:
      return Level::kL3;
    case abi::kLvlNumRam:
      return Level::kRam;
    default:
      return Level::kOther;
  }
}

Level flagged_level(const abi::DataSource& source) {
  switch (source.lvl & ~(abi::kLvlUnknown | abi::kLvlHit)) {
    case abi::kLvlL1:
      return Level::kL1;
    case abi::kLvlFillBuffer:
      return Level::kFillBuffer;
    case abi::kLvlL2:
      return Level::kL2;
    case abi::kLvlL3:
      return Level::kL3;
    case abi::kLvlLocalRam:
      return Level::kRam;
    case abi::kLvlRemoteRam1:
    case abi::kLvlRemoteRam2:
    case abi::kLvlRemoteCache1:
    case abi::kLvlRemoteCache2:
      return Level::kRemote;
    default:
      return Level::kOther;
  }
}

}  // namespace

constexpr std::array<std::uint8_t, kTabulatedLatencies> kBucketOfLatency = [] {
  std::array<std::uint8_t, kTabulatedLatencies> table{};
  std::uint8_t bucket = 0;
  for (std::size_t latency = 0; latency < table.size(); ++latency) {
    table[latency] = latency < kBuckets[bucket + 1U].lowest ? bucket : ++bucket;
  }
  return table;
}();

std::uint8_t search_bucket(std::uint64_t latency) {
  const auto* const above = std::ranges::upper_bound(kBuckets, latency, {}, &Bucket::lowest);
  return static_cast<std::uint8_t>(above - kBuckets.begin() - 1);
}

Level level_of(const abi::DataSource& source) {
  if (!abi::level_text(source)) {
    return Level::kUnknown;
  }
  // "L3 miss" says where the data was not.
  if ((source.lvl & (abi::kLvlHit | abi::kLvlMiss)) == abi::kLvlMiss) {
    return Level::kOther;
  }
  const bool numbered = source.lvl_num != 0 && source.lvl_num != abi::kLvlNumUnknown;
  return numbered ? numbered_level(source) : flagged_level(source);
}

Level timed_level_of(const abi::DataSource& source) {
  if (source.pattern == abi::kPatternStreaming) {
    return Level::kStreaming;
  }
  if (source.pattern == abi::kPatternShared) {
    return Level::kOtherCoreOrRam;
  }
  switch (source.lvl & ~abi::kLvlHit) {
    case abi::kLvlL1 | abi::kLvlL2:
      return Level::kL1OrL2;
    case abi::kLvlL2 | abi::kLvlL3:
      return Level::kL2OrL3;
    case abi::kLvlL3 | abi::kLvlLocalRam:
      return Level::kL3OrRam;
    default:
      return level_of(source);
  }
}

std::uint64_t Distribution::measured() const {
  return std::accumulate(levels.begin(), levels.end(), std::uint64_t{0}) - buckets[0];
}

std::optional<std::uint64_t> Distribution::percentile(unsigned percent) const {
  const std::uint64_t wanted = (measured() * percent + 99) / 100;
  std::uint64_t seen = 0;
  for (std::size_t bucket = 1; wanted != 0 && bucket < kBucketCount; ++bucket) {
    seen += buckets[bucket];
    if (seen >= wanted) {
      return kBuckets[bucket].middle;
    }
  }
  return std::nullopt;
}

}  // namespace memprof::report
