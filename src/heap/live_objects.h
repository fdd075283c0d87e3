#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <tsl/robin_map.h>

#include "memprof/abi/heap_call.h"
#include "memprof/base/memo.h"

namespace memprof::heap {

struct LiveObject {
  std::uint64_t start = 0;  // a multiple of kObjectAlignment
  std::uint64_t size = 0;
  // It was allocated no earlier and no later than these.
  std::uint64_t born_from = 0;
  std::uint64_t born_by = 0;
  std::uint32_t element_size = 0;
  std::uint32_t stack = 0;
  abi::HeapCall call = abi::HeapCall::kMalloc;

  std::uint64_t end() const { return start + size; }
};

inline constexpr std::uint64_t kObjectAlignment = 8;

// Arenas and blocks start at round addresses, so the high bits are mixed in.
struct AddressHash {
  std::size_t operator()(std::uint64_t number) const { return mix(number) >> 32; }
};

// The objects of one address space, by their start. There may be tens of millions, so a small one
// takes four bytes: its place in a region of 32 KiB, its size, and which of the region's origins it
// has. Neighbours from one stack share an origin, and with it a span for their times of birth. A
// copy shares memory with the original until one of them changes, as a fork does.
class LiveObjects {
 public:
  LiveObjects() = default;
  LiveObjects(const LiveObjects& other) : regions_(other.regions_), size_(other.size_) {
    other.own_regions_.clear();
  }
  LiveObjects& operator=(const LiveObjects&) = delete;
  LiveObjects(LiveObjects&&) = default;
  LiveObjects& operator=(LiveObjects&&) = default;
  ~LiveObjects() = default;

  // No other may have the same start. False if its region has a thousand origins already.
  bool insert(const LiveObject& object);
  // Removes the object that starts there, unless it was certainly born after `time`.
  std::optional<LiveObject> remove(std::uint64_t start, std::uint64_t time);
  // Has the processor fetch what remove will need.
  void prefetch(std::uint64_t start) const;
  // The object with the highest start that is at most `address`.
  std::optional<LiveObject> at_or_below(std::uint64_t address) const;

  std::size_t size() const { return size_; }

  template <typename Visit>
  void for_each_stack(Visit visit) const {
    for (const auto& [number, region] : regions_) {
      for (const Origin& origin : region->origins) {
        if (origin.objects != 0) {
          visit(origin.stack);
        }
      }
    }
  }

 private:
  static constexpr unsigned kRegionShift = 15;
  static constexpr std::uint32_t kLargeSize = 1023;
  static constexpr std::size_t kMostOrigins = 1024;

  struct Slot {
    std::uint32_t place : 12;  // in units of kObjectAlignment
    std::uint32_t size : 10;   // or kLargeSize, with an origin to itself; zero once removed
    std::uint32_t origin : 10;
  };
  struct Origin {
    std::uint64_t large_size = 0;
    std::uint64_t born_from = 0;
    std::uint64_t born_by = 0;
    std::uint32_t element_size = 0;
    std::uint32_t stack = 0;
    std::uint16_t objects = 0;
    abi::HeapCall call = abi::HeapCall::kMalloc;
  };
  struct Region {
    std::vector<Slot> slots;  // by place. The last is always an object's.
    std::vector<Origin> origins;
    std::vector<std::uint16_t> unused_origins;
    std::uint32_t objects = 0;
    std::uint32_t last_place = 0;  // of the last slot, which is in another cache line

    std::size_t likely_index(std::uint32_t place) const {
      return slots.size() * std::min<std::uint32_t>(place, last_place) / (last_place + 1U);
    }
    // How many slots are at or below the place.
    std::size_t count_through(std::uint32_t place) const;
    LiveObject object_at(std::uint64_t number, std::size_t index) const;
    std::size_t origin_for(const LiveObject& object);
    void put(Slot slot);
    void vacate(std::size_t index);
  };
  using Regions = std::map<std::uint64_t, std::shared_ptr<Region>>;

  static std::uint32_t place_of(std::uint64_t address) {
    return static_cast<std::uint32_t>(address % (1U << kRegionShift) / kObjectAlignment);
  }
  // These are null if there is no such region. The second first copies one that is shared.
  const Region* region_to_read(std::uint64_t number) const;
  Region* region_to_change(std::uint64_t number);

  Regions regions_;
  // Those that no copy shares, as far as is known. Finding one here touches nothing else.
  mutable tsl::robin_map<std::uint64_t, Region*, AddressHash> own_regions_;
  std::shared_ptr<Region> spare_;  // for a program that keeps emptying and filling one
  std::size_t size_ = 0;
};

}  // namespace memprof::heap
