#include "memprof/query/group_table.h"

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <tuple>
#include <utility>

#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "memprof/base/memo.h"

namespace memprof::query {
namespace {

using access::kBatchSize;

constexpr unsigned kFirstSlotBits = 12;
// Below this many slots a table stays in the cache, and prefetching is only more work.
constexpr std::size_t kCachedSlots = 1 << 13;
constexpr std::size_t kManySlots = 1 << 20;
// No real sample stands for more events than this, and a histogram has no room for many more.
constexpr std::uint64_t kMostOccurrences = (std::uint64_t{1} << 40) - 1;

std::uint32_t hash_of(const std::uint64_t* key, std::size_t words) {
  std::uint64_t hash = 0;
  for (std::size_t word = 0; word < words; ++word) {
    hash = mix(hash ^ key[word]);
    hash ^= hash >> 32;
  }
  return static_cast<std::uint32_t>(mix(hash) >> 32);
}

bool same_key(const std::uint64_t* left, const std::uint64_t* right, std::size_t words) {
  std::uint64_t difference = 0;
  for (std::size_t word = 0; word < words; ++word) {
    difference |= left[word] ^ right[word];
  }
  return difference == 0;
}

}  // namespace

void RowSums::add(const RowSums& other) {
  samples += other.samples;
  weight += other.weight;
  occurrences += other.occurrences;
  amount += other.amount;
  wait.add(other.wait);
}

GroupTable::GroupTable(std::size_t key_words, bool sums_waits, bool sums_squares)
    : key_words_(key_words),
      sums_waits_(sums_waits),
      sums_squares_(sums_squares),
      slots_(1U << kFirstSlotBits),
      shift_(32 - kFirstSlotBits) {}

void GroupTable::make_room(std::size_t rows) {
  if (const std::size_t wanted = size_ + rows; wanted > capacity_) {
    void* const moved = std::realloc(rows_.get(), 2 * wanted * stride() * sizeof rows_[0]);
    if (moved == nullptr) {
      throw std::bad_alloc();
    }
    std::ignore = rows_.release();
    rows_.reset(static_cast<std::uint64_t*>(moved));
    capacity_ = 2 * wanted;
  }
  // At most a third full, so that the first slot is usually the right one, or half if it is large.
  while ((slots_.size() < kManySlots ? 3 : 2) * (size_ + rows) > slots_.size()) {
    if (--shift_ == 0) {
      throw Error("the report would have more than a billion rows", "sort by fewer keys");
    }
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.row_plus_one != 0) {
        std::size_t index = slot.hash >> shift_;
        while (slots_[index].row_plus_one != 0) {
          index = (index + 1) & (slots_.size() - 1);
        }
        slots_[index] = slot;
      }
    }
  }
}

std::uint32_t GroupTable::add_row(const std::uint64_t* key) {
  std::copy_n(key, key_words_, std::fill_n(&rows_[size_ * stride()], kCounters, 0));
  return size_++;
}

// In three sweeps, so that a batch's cache misses overlap instead of following one another.
// kWords is the key's length where that is worth knowing at compile time, and else zero.
template <std::size_t kWords>
void GroupTable::find_rows(Key keys, std::size_t key_stride, std::span<std::uint32_t> rows) {
  const std::size_t words = kWords != 0 ? kWords : key_words_;
  const std::size_t row_words = kCounters + words;
  Slot* const slots = slots_.data();
  const std::size_t last_slot = slots_.size() - 1;
  const unsigned shift = shift_;
  std::array<std::uint32_t, kBatchSize> hashes;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    hashes[index] = hash_of(&keys[index * key_stride], words);
    __builtin_prefetch(&slots[hashes[index] >> shift]);
  }
  if (last_slot >= kCachedSlots) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::size_t end = std::max(slots[hashes[index] >> shift].row_plus_one, 1U) * row_words;
      __builtin_prefetch(rows_.get() + end - row_words);
      __builtin_prefetch(rows_.get() + end - 1);
    }
  }
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const std::uint64_t* const key = &keys[index * key_stride];
    std::size_t at = hashes[index] >> shift;
    while (slots[at].row_plus_one != 0 &&
           (slots[at].hash != hashes[index] ||
            !same_key(&rows_[slots[at].row_plus_one * row_words - words], key, words))) {
      at = (at + 1) & last_slot;
    }
    if (slots[at].row_plus_one == 0) [[unlikely]] {
      slots[at] = {hashes[index], add_row(key) + 1};
    }
    rows[index] = slots[at].row_plus_one - 1;
  }
}

void GroupTable::find_or_add_rows(Key keys, std::size_t key_stride, std::span<std::uint32_t> rows) {
  make_room(rows.size());
  switch (key_words_) {
    case 1:
      return find_rows<1>(keys, key_stride, rows);
    case 2:
      return find_rows<2>(keys, key_stride, rows);
    case 3:
      return find_rows<3>(keys, key_stride, rows);
    case 4:
      return find_rows<4>(keys, key_stride, rows);
    default:
      return find_rows<0>(keys, key_stride, rows);
  }
}

access::WaitSum& GroupTable::wait_of(std::uint32_t row) {
  wait_places_.resize(size_);
  if (wait_places_[row] == 0) {
    waits_.emplace_back();
    wait_places_[row] = static_cast<std::uint32_t>(waits_.size());
  }
  return waits_[wait_places_[row] - 1];
}

void GroupTable::keep_amounts() {
  if (!amounts_) {
    std::vector<std::uint64_t> amounts(size_);
    for (std::uint32_t row = 0; row < size_; ++row) {
      amounts[row] = amount(row);
    }
    amounts_ = std::move(amounts);
  }
  amounts_->resize(size_);
}

// Call it before the weights are added.
void GroupTable::add_amounts(std::span<const std::uint32_t> rows, access::Batch batch,
                             Amounts amounts) {
  for (std::size_t index = 0; period_ == 0 && index < batch.size(); ++index) {
    const std::uint64_t weight = batch[index].weight;
    period_ = weight == 0 ? 0 : std::max<std::uint64_t>(amounts[index] / weight, 1);
  }
  const auto by_rule = [&](const access::Access& sample) { return sample.weight * period_; };
  if (amounts_ || !std::ranges::equal(batch, amounts, {}, by_rule)) {
    keep_amounts();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      (*amounts_)[rows[index]] += amounts[index];
    }
  }
  for (std::size_t index = 0; sums_squares_ && index < batch.size(); ++index) {
    squares_.resize(size_);
    squares_[rows[index]] += Wide{amounts[index]} * amounts[index];
  }
}

void GroupTable::add(Key keys, access::Batch batch, Amounts amounts,
                     std::span<const std::uint64_t> bins) {
  invariant(batch.size() <= kBatchSize && amounts.size() == batch.size() && merged_bins_.empty());
  std::array<std::uint32_t, kBatchSize> found;
  find_or_add_rows(keys, key_words_, std::span(found).first(batch.size()));
  add_amounts(found, batch, amounts);

  std::uint64_t* const rows = rows_.get();
  const std::size_t row_words = stride();
  std::array<HistogramStore::Entry, kBatchSize> entries;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    std::uint64_t* const row = rows + found[index] * row_words;
    const std::uint64_t occurrences = batch[index].occurrences;
    row[1] += batch[index].weight;
    row[2] += occurrences;
    row[kSums] = std::max(row[kSums], occurrences);
    entries[index] = {found[index], static_cast<Bin>(bins.empty() ? 0 : bins[index]),
                      ++row[0] <= HistogramStore::kListedSamples,
                      std::min(occurrences, kMostOccurrences)};
  }
  for (std::size_t index = 0; sums_waits_ && index < batch.size(); ++index) {
    if (batch[index].cpu_ns != 0) {
      wait_of(found[index]).add(batch[index]);
    }
  }
  bins_.add(std::span(entries).first(bins.size()));
}

void GroupTable::merge(GroupTable other) {
  invariant(other.key_words_ == key_words_ && other.merged_bins_.empty());
  other.slots_ = std::vector<Slot>();
  if (other.amounts_ || (other.period_ != 0 && period_ != 0 && other.period_ != period_)) {
    keep_amounts();
  }
  period_ = period_ != 0 ? period_ : other.period_;
  std::vector<std::uint32_t> merged(other.size_);
  for (std::size_t first = 0; first < other.size_; first += kBatchSize) {
    const auto found = std::span(merged).subspan(first, std::min(kBatchSize, other.size_ - first));
    find_or_add_rows(
        Key(other.rows_.get(), other.size_ * stride()).subspan(first * stride() + kCounters),
        stride(), found);
    for (std::size_t index = 0; index < found.size(); ++index) {
      std::uint64_t* const into = &rows_[found[index] * stride()];
      const std::uint64_t* const from = &other.rows_[(first + index) * stride()];
      std::transform(into, into + kSums, from, into, std::plus());
      into[kSums] = std::max(into[kSums], from[kSums]);
    }
  }
  if (amounts_) {
    keep_amounts();
    for (std::uint32_t row = 0; row < other.size_; ++row) {
      (*amounts_)[merged[row]] += other.amount(row);
    }
  }
  for (std::uint32_t row = 0; row < other.squares_.size(); ++row) {
    squares_.resize(size_);
    squares_[merged[row]] += other.squares_[row];
  }
  for (std::uint32_t row = 0; row < other.wait_places_.size(); ++row) {
    if (const access::WaitSum* const wait = other.wait(row)) {
      wait_of(merged[row]).add(*wait);
    }
  }
  merged_bins_.push_back({std::move(other.bins_), std::move(merged)});
}

void GroupTable::add_to(RowSums& sums, std::uint32_t row) const {
  sums.samples += totals(row).samples;
  sums.weight += totals(row).weight;
  sums.occurrences += totals(row).occurrences;
  sums.amount += amount(row);
  if (const access::WaitSum* const ticks = wait(row)) {
    sums.wait.add(*ticks);
  }
}

std::optional<std::uint32_t> GroupTable::find(Key key) const {
  for (std::size_t at = hash_of(key.data(), key_words_) >> shift_; slots_[at].row_plus_one != 0;
       at = (at + 1) & (slots_.size() - 1)) {
    if (same_key(this->key(slots_[at].row_plus_one - 1).data(), key.data(), key_words_)) {
      return slots_[at].row_plus_one - 1;
    }
  }
  return std::nullopt;
}

RowHistograms GroupTable::histograms(std::span<const std::uint32_t> rows) const {
  std::vector<std::uint32_t> places(size_, HistogramStore::kNoPlace);
  RowHistograms histograms(rows.size());
  for (std::uint32_t place = 0; place < rows.size(); ++place) {
    places[rows[place]] = place;
    const std::uint64_t samples = totals(rows[place]).samples;
    histograms[place].reserve(samples <= HistogramStore::kListedSamples ? samples : 0);
  }
  bins_.collect(places, histograms);
  for (const MergedBins& merged : merged_bins_) {
    std::vector<std::uint32_t> its_places(merged.rows.size());
    std::ranges::transform(merged.rows, its_places.begin(), [&](auto row) { return places[row]; });
    merged.bins.collect(its_places, histograms);
  }
  return histograms;
}

}  // namespace memprof::query
