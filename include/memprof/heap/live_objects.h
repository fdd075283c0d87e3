#pragma once

#include <array>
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
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t born = 0;
  std::uint32_t element_size = 0;
  std::uint32_t stack : 27 = 0;
  abi::HeapCall call : 4 = abi::HeapCall::kMalloc;
  // A hint, which copies share: if it is false, no process has written the object to the file.
  mutable bool sampled : 1 = false;

  std::uint64_t end() const { return start + size; }
};

inline constexpr std::uint32_t kMostLiveStacks = 1 << 27;

// The objects of one address space, by their start. It takes every allocation and release, so
// those are a few array look-ups where a tree would miss the cache at each level. A copy shares
// memory with the original until one of them changes, as a fork does.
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

  // No other may have the same start.
  void insert(const LiveObject& object);
  // Removes the object that starts there, unless it was born after `born_by`.
  std::optional<LiveObject> take(std::uint64_t start, std::uint64_t born_by);
  // The object with the highest start that is at most `address`. Valid until the next change.
  const LiveObject* at_or_below(std::uint64_t address) const;

  std::size_t size() const { return size_; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& [number, region] : regions_) {
      for (const Bucket& bucket : region->buckets) {
        for (const LiveObject& object : bucket) {
          visit(object);
        }
      }
    }
  }

 private:
  static constexpr unsigned kBucketShift = 9;
  static constexpr unsigned kRegionShift = kBucketShift + 6;

  using Bucket = std::vector<LiveObject>;  // by start
  struct Region {
    std::uint64_t occupied = 0;  // a bit for each bucket, and never zero
    std::array<Bucket, 64> buckets;
  };
  using Regions = std::map<std::uint64_t, std::shared_ptr<Region>>;
  // Arenas start at round addresses, so the high bits are mixed in.
  struct NumberHash {
    std::size_t operator()(std::uint64_t number) const { return mix(number) >> 32; }
  };

  static unsigned bucket_of(std::uint64_t address) { return (address >> kBucketShift) % 64; }
  // These are null if there is no such region. The second first copies one that is shared.
  const Region* region_to_read(std::uint64_t number) const;
  Region* region_to_change(std::uint64_t number);

  Regions regions_;
  // Those that no copy shares, as far as is known. Finding one here touches nothing else.
  mutable tsl::robin_map<std::uint64_t, Region*, NumberHash> own_regions_;
  std::shared_ptr<Region> spare_;  // for a program that keeps emptying and filling one
  std::size_t size_ = 0;
};

}  // namespace memprof::heap
