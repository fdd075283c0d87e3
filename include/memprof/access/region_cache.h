#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/base/memo.h"

namespace memprof::access {

// Recent regions, for one thread. A large region is found by its 2 MiB page, so that it takes few
// entries. Those that share such a page are found by their 4 KiB ones.
template <typename Stretch = Region>
class RegionCache {
 public:
  // The reference is valid until the next call.
  template <typename Find>
  const Stretch& get(std::uint64_t owner, std::uint64_t address, std::uint64_t clock, Find find) {
    Entry& large = large_[slot(owner, address >> 21)];
    if (large.holds(owner, address, clock)) {
      return large.region;
    }
    Entry& small = small_[slot(owner, address >> 12)];
    if (!small.holds(owner, address, clock)) [[unlikely]] {
      large = small = {owner, find()};
    }
    return small.region;
  }

 private:
  static constexpr int kSlotBits = 12;

  struct alignas(64) Entry {
    std::uint64_t owner = ~std::uint64_t{0};
    Stretch region;

    bool holds(std::uint64_t of_owner, std::uint64_t address, std::uint64_t clock) const {
      return owner == of_owner && region.addresses.contains(address) &&
             region.times.contains(clock);
    }
  };

  static std::size_t slot(std::uint64_t owner, std::uint64_t page) {
    return mix(page + (owner << 36)) >> (64 - kSlotBits);
  }

  std::vector<Entry> large_ = std::vector<Entry>(1 << kSlotBits);
  std::vector<Entry> small_ = std::vector<Entry>(1 << kSlotBits);
};

}  // namespace memprof::access
