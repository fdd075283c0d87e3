#include "memprof/query/histogram.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "memprof/access/access.h"

namespace memprof::query {
namespace {

constexpr unsigned kListedRowBits = 31 - kBinBits;
constexpr std::uint32_t kMoreFollows = 1U << 31;
constexpr std::uint32_t kBinMask = (1U << kBinBits) - 1;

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

}  // namespace

void RowHistogram::add(Bin bin, std::uint64_t occurrences) {
  if (counted_) {
    counted_->add(bin, 1, occurrences);
  } else {
    listed_.push_back(occurrences << kBinBits | bin);
  }
}

void RowHistogram::add(const Distribution& counted) {
  if (!counted_) {
    counted_ = std::make_unique<Distribution>(distribution());
    listed_ = std::vector<std::uint64_t>();
  }
  counted_->add(counted);
}

void RowHistogram::add_to(Distribution& distribution) const {
  if (counted_) {
    distribution.add(*counted_);
  }
  for (const std::uint64_t sample : listed_) {
    distribution.add(static_cast<Bin>(sample & kBinMask), 1, sample >> kBinBits);
  }
}

Distribution RowHistogram::distribution() const {
  Distribution distribution;
  add_to(distribution);
  return distribution;
}

inline void HistogramStore::list(const Entry& entry) {
  const std::size_t index = entry.row >> kListedRowBits;
  if (index >= lists_.size()) [[unlikely]] {
    lists_.resize(index + 1);
  }
  List& list = lists_[index];
  std::uint32_t word = (entry.row << kBinBits | entry.bin) & ~kMoreFollows;
  if (entry.occurrences != list.occurrences) {
    std::uint64_t rest = list.occurrences = entry.occurrences;
    do {
      list.words.push_back(word | kMoreFollows);
      word = static_cast<std::uint32_t>(rest) & ~kMoreFollows;
      rest >>= 31;
    } while (rest != 0);
  }
  list.words.push_back(word);
}

inline HistogramStore::Counters& HistogramStore::counters_of(std::uint32_t row) {
  if (row >= counters_.size() || !counters_[row]) [[unlikely]] {
    counters_.resize(std::max<std::size_t>(counters_.size(), row + 1));
    counters_[row] = std::make_unique<Counters>();
  }
  return *counters_[row];
}

// The entries are parted with no branch, since none could be predicted.
void HistogramStore::add(std::span<const Entry> entries) {
  std::array<const Entry*, access::kBatchSize> to_list;
  std::array<const Entry*, access::kBatchSize> to_count;
  std::size_t counted = 0;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    to_list[index - counted] = to_count[counted] = &entry;
    counted += static_cast<std::size_t>(!entry.is_among_first) &
               static_cast<std::size_t>((entry.bin & 0xffU) < Counters::kBuckets);
  }
  std::array<Counters*, access::kBatchSize> found;
  for (std::size_t index = 0; index < counted; ++index) {
    found[index] = &counters_of(to_count[index]->row);
    __builtin_prefetch(&found[index]->levels[to_count[index]->bin >> 8]);
    __builtin_prefetch(&found[index]->buckets[to_count[index]->bin & 0xff]);
  }
  for (const Entry* const entry : std::span(to_list).first(entries.size() - counted)) {
    list(*entry);
  }
  for (std::size_t index = 0; index < counted; ++index) {
    const Entry* const entry = to_count[index];
    Counters& counters = *found[index];
    Counters::OfLevel& level = counters.levels[entry->bin >> 8];
    ++level.samples;
    level.occurrences += entry->occurrences;
    counters.buckets[entry->bin & 0xff] += entry->occurrences;
    if ((entry->bin & 0xff) == 0) {
      ++counters.unmeasured_samples;
    }
  }
}

Distribution HistogramStore::Counters::distribution() const {
  Distribution all;
  for (std::size_t level = 0; level < levels.size(); ++level) {
    all.level_samples.at(level) = levels.at(level).samples;
    all.levels.at(level) = levels.at(level).occurrences;
    all.measured_samples += levels.at(level).samples;
  }
  all.measured_samples -= unmeasured_samples;
  std::ranges::copy(buckets, all.buckets.begin());
  return all;
}

void HistogramStore::collect(std::span<const std::uint32_t> places,
                             std::span<RowHistogram> out) const {
  for (std::size_t row = 0; row < counters_.size(); ++row) {
    if (counters_[row] && places[row] != kNoPlace) {
      out[places[row]].add(counters_[row]->distribution());
    }
  }
  for (std::size_t index = 0; index < lists_.size(); ++index) {
    const std::deque<std::uint32_t>& words = lists_[index].words;
    std::uint64_t occurrences = 0;
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::uint32_t sample = *word & ~kMoreFollows;
      for (unsigned shift = 0; (*word & kMoreFollows) != 0; shift += 31) {
        occurrences = (shift == 0 ? 0 : occurrences) | std::uint64_t{*++word & ~kMoreFollows}
                                                           << shift;
      }
      const std::uint32_t place = places[index << kListedRowBits | sample >> kBinBits];
      if (place != kNoPlace) {
        out[place].add(static_cast<Bin>(sample & kBinMask), occurrences);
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

void Distribution::add(const Distribution& other) {
  const auto add_each = [](auto& into, const auto& from) {
    std::ranges::transform(into, from, into.begin(), std::plus());
  };
  add_each(level_samples, other.level_samples);
  add_each(levels, other.levels);
  add_each(buckets, other.buckets);
  measured_samples += other.measured_samples;
}

std::uint64_t Distribution::measured() const {
  return std::accumulate(levels.begin(), levels.end(), std::uint64_t{0}) - buckets[0];
}

std::optional<std::uint64_t> Distribution::percentile(unsigned percent) const {
  const std::uint64_t all = measured();
  const std::uint64_t wanted = all / 100 * percent + (all % 100 * percent + 99) / 100;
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
