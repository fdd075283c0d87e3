#include "memprof/query/histogram.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "memprof/base/memo.h"

namespace memprof::query {
namespace {

constexpr unsigned kFirstBinSlotBits = 12;
constexpr std::uint32_t kHighestCount = ~0U >> kBinBits;

// Entries of one row are close together, and one multiplication alone would bunch such runs.
std::uint64_t entry_hash(std::uint64_t entry) { return mix(mix(entry) >> 24); }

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

LevelGroup numbered_level(const abi::DataSource& source) {
  // One hop is another core of the same node.
  if (source.remote) {
    return source.hops == 1 ? LevelGroup::kOther : LevelGroup::kRemote;
  }
  switch (source.lvl_num) {
    case abi::kLvlNumL0:
    case abi::kLvlNumL1:
      return LevelGroup::kL1;
    case abi::kLvlNumFillBuffer:
      return LevelGroup::kFillBuffer;
    case abi::kLvlNumL2:
      return LevelGroup::kL2;
    case abi::kLvlNumL3:
      return LevelGroup::kL3;
    case abi::kLvlNumRam:
      return LevelGroup::kRam;
    default:
      return LevelGroup::kOther;
  }
}

LevelGroup flagged_level(const abi::DataSource& source) {
  switch (source.lvl & ~(abi::kLvlUnknown | abi::kLvlHit)) {
    case abi::kLvlL1:
      return LevelGroup::kL1;
    case abi::kLvlFillBuffer:
      return LevelGroup::kFillBuffer;
    case abi::kLvlL2:
      return LevelGroup::kL2;
    case abi::kLvlL3:
      return LevelGroup::kL3;
    case abi::kLvlLocalRam:
      return LevelGroup::kRam;
    case abi::kLvlRemoteRam1:
    case abi::kLvlRemoteRam2:
    case abi::kLvlRemoteCache1:
    case abi::kLvlRemoteCache2:
      return LevelGroup::kRemote;
    default:
      return LevelGroup::kOther;
  }
}

}  // namespace

void add_bin_counts(Distribution& distribution, std::span<const BinCount> histograms) {
  for (const BinCount count : histograms) {
    distribution.add(static_cast<Bin>(count >> (32 - kBinBits)), count & kHighestCount);
  }
}

Distribution distribution_of(std::span<const BinCount> histograms) {
  Distribution distribution;
  add_bin_counts(distribution, histograms);
  return distribution;
}

HistogramStore::HistogramStore()
    : slots_(1U << kFirstBinSlotBits), shift_(64 - kFirstBinSlotBits) {}

inline std::uint64_t& HistogramStore::slot_for(std::uint64_t entry) {
  std::size_t at = entry_hash(entry) >> shift_;
  while (slots_[at] >> kCountBits != entry && slots_[at] != 0) {
    at = (at + 1) & (slots_.size() - 1);
  }
  return slots_[at];
}

void HistogramStore::grow() {
  --shift_;
  for (const std::uint64_t slot :
       std::exchange(slots_, std::vector<std::uint64_t>(2 * slots_.size()))) {
    if (slot != 0) {
      slot_for(slot >> kCountBits) = slot;
    }
  }
}

void HistogramStore::count(std::span<const std::uint64_t> entries) {
  while (2 * (used_slots_ + entries.size()) > slots_.size()) {
    grow();
  }
  for (const std::uint64_t entry : entries) {
    __builtin_prefetch(&slots_[entry_hash(entry) >> shift_]);
  }
  std::size_t added = 0;
  for (const std::uint64_t entry : entries) {
    std::uint64_t& slot = slot_for(entry);
    added += slot == 0 ? 1 : 0;
    slot = (slot | entry << kCountBits) + 1;
    if ((slot & kHighestCount) == kHighestCount) [[unlikely]] {
      full_slots_.push_back(std::exchange(slot, entry << kCountBits));
    }
  }
  used_slots_ += added;
}

void HistogramStore::collect(std::span<const std::uint32_t> places,
                             std::span<std::vector<BinCount>> out) const {
  const auto add = [&](std::size_t row, BinCount count) {
    if (places[row] != kNoPlace) {
      out[places[row]].push_back(count);
    }
  };
  for (std::size_t list = 0; list < lists_.size(); ++list) {
    for (const std::uint32_t item : lists_[list]) {
      add(list << kCountBits | item >> kBinBits, item << kCountBits | 1);
    }
  }
  for (const auto slots : {std::span(slots_), std::span(full_slots_)}) {
    for (const std::uint64_t slot : slots) {
      if (slot != 0) {
        add((slot >> 32) - 1, static_cast<BinCount>(slot));
      }
    }
  }
}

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

LevelGroup level_of(const abi::DataSource& source) {
  if (!abi::level_text(source)) {
    return LevelGroup::kUnknown;
  }
  // "L3 miss" says where the data was not.
  if ((source.lvl & (abi::kLvlHit | abi::kLvlMiss)) == abi::kLvlMiss) {
    return LevelGroup::kOther;
  }
  const bool numbered = source.lvl_num != 0 && source.lvl_num != abi::kLvlNumUnknown;
  return numbered ? numbered_level(source) : flagged_level(source);
}

LevelGroup timed_level_of(const abi::DataSource& source) {
  if (source.pattern == abi::kPatternStreaming) {
    return LevelGroup::kStreaming;
  }
  if (source.pattern == abi::kPatternShared) {
    return LevelGroup::kOtherCoreOrRam;
  }
  switch (source.lvl & ~abi::kLvlHit) {
    case abi::kLvlL1 | abi::kLvlL2:
      return LevelGroup::kL1OrL2;
    case abi::kLvlL2 | abi::kLvlL3:
      return LevelGroup::kL2OrL3;
    case abi::kLvlL3 | abi::kLvlLocalRam:
      return LevelGroup::kL3OrRam;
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

}  // namespace memprof::query
