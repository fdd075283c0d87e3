#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/access/wait.h"
#include "memprof/query/histogram.h"

namespace memprof::query {

__extension__ using Wide = unsigned __int128;

struct Totals {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  std::uint64_t occurrences = 0;
  std::uint64_t most_occurrences = 0;  // of one sample
};

// Whether a part has the same share of the samples as of the events that they stand for. Every part
// has, unless the period varies.
template <typename Sums>
bool has_one_period(const Sums& part, const Sums& whole) {
  return Wide{part.samples} * whole.occurrences == Wide{part.occurrences} * whole.samples;
}

// All that is summed for a row, or for several.
struct RowSums {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  std::uint64_t occurrences = 0;
  std::uint64_t amount = 0;
  access::WaitSum wait;

  void add(const RowSums& other);
};

using RowHistograms = std::vector<RowHistogram>;

// Sums samples by a key of a few words. One worker fills each, and then they are merged.
//
// Rows lie end to end in one array, in the order in which they first came. They are found through a
// second array, an open-addressed index of hashes and row numbers. A whole batch is added at once,
// so that the cache misses of its look-ups overlap.
class GroupTable {
 public:
  using Key = std::span<const std::uint64_t>;

  using Amounts = std::span<const std::uint64_t>;

  explicit GroupTable(std::size_t key_words, bool sums_waits = false, bool sums_squares = false);

  // `keys` has each access's key in turn, and `bins` its Bin. With none, no histograms are kept.
  void add(Key keys, access::Batch batch, Amounts amounts,
           std::span<const std::uint64_t> bins = {});
  // After this, nothing more may be added.
  void merge(GroupTable other);

  std::uint32_t size() const { return size_; }
  Key key(std::uint32_t row) const { return {&rows_[row * stride() + kCounters], key_words_}; }
  void prefetch(std::uint32_t row) const {
    __builtin_prefetch(&rows_[row * stride()]);
    __builtin_prefetch(&rows_[(row + 1) * stride() - 1]);
  }
  Totals totals(std::uint32_t row) const {
    return {rows_[row * stride()], rows_[row * stride() + 1], rows_[row * stride() + 2],
            rows_[row * stride() + kSums]};
  }
  std::uint64_t amount(std::uint32_t row) const {
    return amounts_ ? (*amounts_)[row] : totals(row).weight * period_;
  }
  // Of the amounts, if the table sums those.
  Wide squares(std::uint32_t row) const { return squares_[row]; }
  // Null if the row has no ticks.
  const access::WaitSum* wait(std::uint32_t row) const {
    return row < wait_places_.size() && wait_places_[row] != 0 ? &waits_[wait_places_[row] - 1]
                                                               : nullptr;
  }
  void add_to(RowSums& sums, std::uint32_t row) const;
  std::optional<std::uint32_t> find(Key key) const;
  RowHistograms histograms(std::span<const std::uint32_t> rows) const;

 private:
  static constexpr std::size_t kSums = 3;
  static constexpr std::size_t kCounters = kSums + 1;  // a row is its Totals, and then its key

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t row_plus_one = 0;
  };

  struct MergedBins {
    HistogramStore bins;
    std::vector<std::uint32_t> rows;  // what each of its rows became
  };

  std::size_t stride() const { return kCounters + key_words_; }
  template <std::size_t kWords>
  void find_rows(Key keys, std::size_t key_stride, std::span<std::uint32_t> rows);
  void find_or_add_rows(Key keys, std::size_t key_stride, std::span<std::uint32_t> rows);
  std::uint32_t add_row(const std::uint64_t* key);
  void make_room(std::size_t rows);
  access::WaitSum& wait_of(std::uint32_t row);
  void keep_amounts();
  void add_amounts(std::span<const std::uint32_t> rows, access::Batch batch, Amounts amounts);

  std::size_t key_words_;
  bool sums_waits_;
  bool sums_squares_;
  std::uint32_t size_ = 0;
  // realloc moves a large block's pages, where a vector would hold two copies for a while.
  std::unique_ptr<std::uint64_t[], decltype(&std::free)> rows_{nullptr, &std::free};
  std::size_t capacity_ = 0;  // in rows
  std::vector<Slot> slots_;
  unsigned shift_;  // from a hash to its slot
  // Mostly, every amount is the sample's weight times one period. Amounts take room only once a
  // sample has broken that rule.
  std::uint64_t period_ = 0;
  std::optional<std::vector<std::uint64_t>> amounts_;
  std::vector<Wide> squares_;
  // Few rows have ticks, so a row has only its place among the waits, plus one.
  std::vector<std::uint32_t> wait_places_;
  std::vector<access::WaitSum> waits_;
  HistogramStore bins_;
  std::vector<MergedBins> merged_bins_;
};

}  // namespace memprof::query
