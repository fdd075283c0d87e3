#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/report/distribution.h"

namespace memprof::report {

struct Totals {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;

  void add(Totals other) {
    samples += other.samples;
    weight += other.weight;
  }
};

// The distributions of some rows of a GroupTable, which must outlive this.
class RowDistributions {
 public:
  // `index` is a place in the list of rows that were asked for.
  Distribution operator[](std::size_t index) const;

 private:
  friend class GroupTable;

  struct Parts {
    std::vector<Mark> marks;
    const Distribution* rest = nullptr;
  };
  std::vector<Parts> rows_;
};

// Sums samples by a key of a few words. One worker fills each, and then they are merged.
//
// A Distribution takes 2 KiB, which a million rows cannot each have. So a row's first samples go
// to a log at 4 bytes each, and it gets a Distribution only once it has many.
class GroupTable {
 public:
  using Key = std::span<const std::uint64_t>;

  explicit GroupTable(std::size_t key_words);

  // `keys` has each access's key in turn. With no `marks`, no distributions are kept.
  void add(Key keys, access::Batch batch, std::span<const Mark> marks);
  // After this, nothing more may be added.
  void merge(GroupTable other);

  std::uint32_t size() const { return size_; }
  Key key(std::uint32_t row) const { return {&rows_[row * stride() + kCounters], key_words_}; }
  Totals totals(std::uint32_t row) const {
    return {rows_[row * stride()], rows_[row * stride() + 1]};
  }
  std::optional<std::uint32_t> find(Key key) const;
  RowDistributions distributions(std::span<const std::uint32_t> rows) const;

 private:
  // A row is its samples, its weight, one more than the index of its Distribution, and its key.
  static constexpr std::size_t kCounters = 3;
  static constexpr std::uint64_t kLoggedSamples = 512;
  static constexpr unsigned kLogRowBits = 32 - kMarkBits;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t row_plus_one = 0;
  };

  // An entry is a Mark and the low bits of a row. The high bits choose the list.
  struct Log {
    std::vector<std::deque<std::uint32_t>> lists;
    std::vector<std::uint32_t> merged_rows;  // empty if the rows are this table's own
  };

  std::size_t stride() const { return kCounters + key_words_; }
  template <std::size_t kWords>
  void find_rows(Key keys, std::size_t key_stride, std::span<std::uint32_t> rows);
  void find_or_add_rows(Key keys, std::size_t key_stride, std::span<std::uint32_t> rows);
  std::uint32_t add_row(const std::uint64_t* key);
  void make_room(std::size_t rows);
  Distribution& distribution_of(std::uint64_t* row);

  std::size_t key_words_;
  std::uint32_t size_ = 0;
  std::vector<std::uint64_t> rows_;
  std::vector<Slot> slots_;
  unsigned shift_;  // from a hash to its slot
  std::vector<std::unique_ptr<Distribution>> distributions_;
  std::vector<Log> logs_;
};

}  // namespace memprof::report
