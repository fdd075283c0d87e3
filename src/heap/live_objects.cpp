#include "memprof/heap/live_objects.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

namespace memprof::heap {

const LiveObjects::Region* LiveObjects::region_to_read(std::uint64_t number) const {
  if (const auto own = own_regions_.find(number); own != own_regions_.end()) {
    return own->second;
  }
  const auto place = regions_.find(number);
  return place != regions_.end() ? place->second.get() : nullptr;
}

LiveObjects::Region* LiveObjects::region_to_change(std::uint64_t number) {
  if (const auto own = own_regions_.find(number); own != own_regions_.end()) {
    return own->second;
  }
  const auto place = regions_.find(number);
  if (place == regions_.end()) {
    return nullptr;
  }
  if (place->second.use_count() > 1) {
    place->second = std::make_shared<Region>(*place->second);
  }
  return own_regions_[number] = place->second.get();
}

void LiveObjects::insert(const LiveObject& object) {
  const std::uint64_t number = object.start >> kRegionShift;
  Region* found = region_to_change(number);
  if (found == nullptr) {
    regions_[number] = spare_ ? std::exchange(spare_, {}) : std::make_shared<Region>();
    found = region_to_change(number);
  }
  Region& region = *found;
  region.occupied |= std::uint64_t{1} << bucket_of(object.start);
  Bucket& bucket = region.buckets[bucket_of(object.start)];
  if (bucket.empty()) {
    // Neighbours tend to be of a size, and allocators add a little to each.
    bucket.reserve((std::uint64_t{1} << kBucketShift) / (object.size + 16) + 1);
  }
  auto after = bucket.end();
  while (after != bucket.begin() && after[-1].start > object.start) {
    --after;
  }
  bucket.insert(after, object);
  ++size_;
}

std::optional<LiveObject> LiveObjects::take(std::uint64_t start, std::uint64_t born_by) {
  const std::uint64_t number = start >> kRegionShift;
  Region* const region = region_to_change(number);
  if (region == nullptr) {
    return std::nullopt;
  }
  Bucket& bucket = region->buckets[bucket_of(start)];
  const auto found = std::ranges::find(bucket, start, &LiveObject::start);
  if (found == bucket.end() || found->born > born_by) {
    return std::nullopt;
  }
  const LiveObject object = *found;
  bucket.erase(found);
  --size_;
  if (bucket.empty()) {
    region->occupied &= ~(std::uint64_t{1} << bucket_of(start));
    if (region->occupied == 0) {
      own_regions_.erase(number);
      spare_ = std::move(regions_.extract(number).mapped());
    }
  }
  return object;
}

const LiveObject* LiveObjects::at_or_below(std::uint64_t address) const {
  const auto last_of = [](const Region& region, std::uint64_t buckets) {
    return &region.buckets[static_cast<std::size_t>(std::bit_width(buckets)) - 1].back();
  };
  if (const Region* const found = region_to_read(address >> kRegionShift)) {
    const Region& region = *found;
    const Bucket& bucket = region.buckets[bucket_of(address)];
    for (const LiveObject& object : std::views::reverse(bucket)) {
      if (object.start <= address) {
        return &object;
      }
    }
    if (const std::uint64_t lower =
            region.occupied & ((std::uint64_t{1} << bucket_of(address)) - 1)) {
      return last_of(region, lower);
    }
  }
  auto place = regions_.lower_bound(address >> kRegionShift);
  if (place == regions_.begin()) {
    return nullptr;
  }
  --place;
  return last_of(*place->second, place->second->occupied);
}

}  // namespace memprof::heap
