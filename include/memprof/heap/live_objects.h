#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "memprof/abi/heap_call.h"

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
  LiveObjects(const LiveObjects& other) : regions_(other.regions_), size_(other.size_) {}
  LiveObjects& operator=(const LiveObjects&) = delete;
  LiveObjects(LiveObjects&&) = default;
  LiveObjects& operator=(LiveObjects&&) = default;
  ~LiveObjects() = default;

  // No other may have the same start.
  void insert(const LiveObject& object);
  // Removes the object that starts there, unless it was born after `born_by`.
  std::optional<LiveObject> take(std::uint64_t start, std::uint64_t born_by);
  // The object with the highest start that is at most `address`. Valid until the next change.
  const LiveObject* at_or_below(std::uint64_t address);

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
  struct Shortcut {
    std::uint64_t number = UINT64_MAX;
    Regions::iterator region;
  };

  static unsigned bucket_of(std::uint64_t address) { return (address >> kBucketShift) % 64; }
  static Region& unshared(Regions::iterator region);
  Shortcut& shortcut_to(std::uint64_t number);
  // The region of that number, or else the first after it.
  Regions::iterator seek(std::uint64_t number);

  Regions regions_;
  std::vector<Shortcut> shortcuts_;  // a cache of seek(), whose size is a power of two
  std::shared_ptr<Region> spare_;    // for a program that keeps emptying and filling one
  std::size_t size_ = 0;
};

}  // namespace memprof::heap
