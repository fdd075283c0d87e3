#include "memprof/heap/live_objects.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

namespace memprof::heap {

LiveObjects::Region& LiveObjects::unshared(Regions::iterator region) {
  if (region->second.use_count() > 1) {
    region->second = std::make_shared<Region>(*region->second);
  }
  return *region->second;
}

// Arenas start at round addresses, so the high bits are mixed in.
LiveObjects::Shortcut& LiveObjects::shortcut_to(std::uint64_t number) {
  if (shortcuts_.size() <= 2 * regions_.size()) {
    shortcuts_.assign(std::bit_ceil(2 * regions_.size() + 16), {});
  }
  return shortcuts_[(number + (number >> 11) * 0x9e3779b1) & (shortcuts_.size() - 1)];
}

LiveObjects::Regions::iterator LiveObjects::seek(std::uint64_t number) {
  Shortcut& shortcut = shortcut_to(number);
  if (shortcut.number == number) {
    return shortcut.region;
  }
  const auto region = regions_.lower_bound(number);
  if (region != regions_.end() && region->first == number) {
    shortcut = {number, region};
  }
  return region;
}

void LiveObjects::insert(const LiveObject& object) {
  const std::uint64_t number = object.start >> kRegionShift;
  auto place = seek(number);
  if (place == regions_.end() || place->first != number) {
    place = regions_.emplace_hint(place, number,
                                  spare_ ? std::exchange(spare_, {}) : std::make_shared<Region>());
  }
  Region& region = unshared(place);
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
  const auto place = seek(number);
  if (place == regions_.end() || place->first != number) {
    return std::nullopt;
  }
  Region& region = unshared(place);
  Bucket& bucket = region.buckets[bucket_of(start)];
  const auto found = std::ranges::find(bucket, start, &LiveObject::start);
  if (found == bucket.end() || found->born > born_by) {
    return std::nullopt;
  }
  const LiveObject object = *found;
  bucket.erase(found);
  --size_;
  if (bucket.empty()) {
    region.occupied &= ~(std::uint64_t{1} << bucket_of(start));
  }
  if (region.occupied == 0) {
    shortcut_to(number) = {};
    spare_ = std::move(place->second);
    regions_.erase(place);
  }
  return object;
}

const LiveObject* LiveObjects::at_or_below(std::uint64_t address) {
  const auto last_of = [](const Region& region, std::uint64_t buckets) {
    return &region.buckets[static_cast<std::size_t>(std::bit_width(buckets)) - 1].back();
  };
  auto place = seek(address >> kRegionShift);
  if (place != regions_.end() && place->first == address >> kRegionShift) {
    const Region& region = *place->second;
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
  if (place == regions_.begin()) {
    return nullptr;
  }
  --place;
  return last_of(*place->second, place->second->occupied);
}

}  // namespace memprof::heap
