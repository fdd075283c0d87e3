#include "memprof/query/histogram_store.h"

#include <utility>

#include "memprof/base/memo.h"

namespace memprof::query {
namespace {

constexpr unsigned kFirstBinSlotBits = 12;
constexpr std::uint32_t kHighestCount = ~0U >> kBinBits;

// Entries of one row are close together, and one multiplication alone would bunch such runs.
std::uint64_t entry_hash(std::uint64_t entry) { return mix(mix(entry) >> 24); }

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
       std::exchange(slots_, HugeVector<std::uint64_t>(2 * slots_.size()))) {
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

}  // namespace memprof::query
