#include "memprof/heap/live_objects.h"

#include <algorithm>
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

std::size_t LiveObjects::Region::count_through(std::uint64_t address) const {
  const std::uint32_t place = place_of(address);
  if (slots.empty() || slots.back().place <= place) {
    return slots.size();
  }
  return static_cast<std::size_t>(
      std::ranges::partition_point(slots, [&](Slot slot) { return slot.place <= place; }) -
      slots.begin());
}

LiveObject LiveObjects::Region::object_at(std::uint64_t number, std::size_t index) const {
  const Slot slot = slots[index];
  const Origin& origin = origins[slot.origin];
  return {.start = (number << kRegionShift) + slot.place * kObjectAlignment,
          .size = slot.size == kLargeSize ? origin.large_size : slot.size,
          .born_from = origin.born_from,
          .born_by = origin.born_by,
          .element_size = origin.element_size,
          .stack = origin.stack,
          .call = origin.call};
}

// A region with few objects can afford the exact time of each.
std::size_t LiveObjects::Region::origin_for(const LiveObject& object) {
  constexpr std::size_t kFewObjects = 4;
  const bool may_share = object.size < kLargeSize && slots.size() >= kFewObjects;
  std::size_t unused = origins.size();
  for (std::size_t index = origins.size(); index-- > 0;) {
    Origin& origin = origins[index];
    if (origin.objects == 0) {
      unused = index;
    } else if (may_share && origin.stack == object.stack && origin.large_size == 0 &&
               origin.call == object.call && origin.element_size == object.element_size) {
      origin.born_by = std::max(origin.born_by, object.born_by);
      return index;
    }
  }
  if (unused < kMostOrigins) {
    origins.resize(std::max(origins.size(), unused + 1));
    origins[unused] = {.large_size = object.size >= kLargeSize ? object.size : 0,
                       .born_from = object.born_from,
                       .born_by = object.born_by,
                       .element_size = object.element_size,
                       .stack = object.stack,
                       .call = object.call};
  }
  return unused;
}

void LiveObjects::insert(const LiveObject& object) {
  const std::uint64_t number = object.start >> kRegionShift;
  Region* region = region_to_change(number);
  if (region == nullptr) {
    regions_[number] = spare_ ? std::exchange(spare_, {}) : std::make_shared<Region>();
    region = region_to_change(number);
  }
  const std::size_t origin = region->origin_for(object);
  if (origin == kMostOrigins) {
    return;
  }
  ++region->origins[origin].objects;
  Slot slot{};
  slot.place = place_of(object.start) % 4096;
  slot.size = std::min<std::uint64_t>(object.size, kLargeSize) % 1024;
  slot.origin = origin % kMostOrigins;
  region->slots.insert(
      region->slots.begin() + static_cast<std::ptrdiff_t>(region->count_through(object.start)),
      slot);
  ++size_;
}

bool LiveObjects::remove(std::uint64_t start, std::uint64_t time) {
  const std::uint64_t number = start >> kRegionShift;
  Region* const region = region_to_change(number);
  const std::size_t count = region != nullptr ? region->count_through(start) : 0;
  if (count == 0) {
    return false;
  }
  if (const LiveObject object = region->object_at(number, count - 1);
      object.start != start || object.born_from > time) {
    return false;
  }
  --region->origins[region->slots[count - 1].origin].objects;
  region->slots.erase(region->slots.begin() + static_cast<std::ptrdiff_t>(count - 1));
  --size_;
  if (region->slots.empty()) {
    region->origins.clear();
    own_regions_.erase(number);
    spare_ = std::move(regions_.extract(number).mapped());
  }
  return true;
}

std::optional<LiveObject> LiveObjects::at_or_below(std::uint64_t address) const {
  const std::uint64_t number = address >> kRegionShift;
  if (const Region* const region = region_to_read(number)) {
    if (const std::size_t count = region->count_through(address); count != 0) {
      return region->object_at(number, count - 1);
    }
  }
  auto place = regions_.lower_bound(number);
  if (place == regions_.begin()) {
    return std::nullopt;
  }
  --place;
  return place->second->object_at(place->first, place->second->slots.size() - 1);
}

}  // namespace memprof::heap
