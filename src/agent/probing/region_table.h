#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

// The address map's copy of the process's mappings. It starts as zeros.
namespace memprof::agent::probing {

struct MappedRegion {
  std::uintptr_t start;
  std::uintptr_t end;
  std::uint32_t identity;  // a hash of what is mapped there, and how
  bool is_ordinary;
  bool is_code : 1;
  bool is_initial_code : 1;  // of the program and its libraries, which are never unloaded
  bool is_shared : 1;
  bool is_heap : 1;
  bool is_anonymous;
  bool is_reported;  // the recorder has been told of it, and of nothing else there since

  bool is_plain() const { return is_anonymous && !is_code; }
  bool overlaps(std::uintptr_t address, std::size_t bytes) const {
    return start < address + bytes && address < end;
  }
};

// A region that the kernel was asked about singly.
struct QueriedRegion {
  MappedRegion region;
  std::uint64_t changes_seen;
};

// One reading of the whole map, and the latest answers to queries since, which override it. Those
// are in a ring, since inserting into a long sorted array would flush the caches during a burst.
struct RegionTable {
  static constexpr std::size_t kQueriesKept = 32;
  // Files, code and the stack come late in the map, and must find room.
  static constexpr std::size_t kKeptForNamedRegions = 4096;

  std::size_t count;
  std::uint64_t changes_seen;
  std::atomic<std::uint64_t> query_count;
  std::array<QueriedRegion, kQueriesKept + 1> queried;  // readers never look at the next slot
  std::array<MappedRegion, 64 * 1024 + kKeptForNamedRegions> regions;

  bool has_room_for(const MappedRegion& region) const {
    return count + (region.is_plain() ? kKeptForNamedRegions : 0) < regions.size();
  }

  std::span<const MappedRegion> overlapping(std::uintptr_t address, std::size_t bytes) const {
    const std::span all(regions.data(), count);
    const auto first = std::ranges::upper_bound(all, address, {}, &MappedRegion::end);
    return {first,
            std::ranges::lower_bound(first, all.end(), address + bytes, {}, &MappedRegion::start)};
  }

  const MappedRegion* listed_at(std::uintptr_t address) const {
    const std::span found = overlapping(address, 1);
    return found.empty() ? nullptr : found.data();
  }

  // The latest that satisfies `matches`, or null.
  template <typename Predicate>
  const QueriedRegion* find_queried(Predicate matches) const {
    const std::uint64_t total = query_count.load(std::memory_order_acquire);
    for (std::uint64_t age = 1; age <= std::min(total, kQueriesKept); ++age) {
      if (const QueriedRegion& entry = queried[(total - age) % queried.size()];
          matches(entry.region)) {
        return &entry;
      }
    }
    return nullptr;
  }

  void add_queried(const QueriedRegion& entry) {
    queried[query_count % queried.size()] = entry;
    ++query_count;
  }

  void mark_unreported(const MappedRegion& replacement) {
    for (const MappedRegion& region :
         overlapping(replacement.start, replacement.end - replacement.start)) {
      regions[static_cast<std::size_t>(&region - regions.data())].is_reported = false;
    }
  }
};

}  // namespace memprof::agent::probing
