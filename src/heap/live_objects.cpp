#include "live_objects.h"

#include <algorithm>
#include <span>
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

// Objects tend to be spread evenly, so a search from where that would put it misses the cache once.
std::size_t LiveObjects::Region::count_through(std::uint32_t place) const {
  if (last_place <= place) {
    return slots.size();
  }
  constexpr std::size_t kStep = 8;
  std::size_t low = likely_index(place);
  std::size_t high = low;
  for (std::size_t step = kStep; low != 0 && slots[low].place > place; step *= 2) {
    high = std::exchange(low, low - std::min(low, step));
  }
  for (std::size_t step = kStep; slots[high].place <= place; step *= 2) {
    low = std::exchange(high, std::min(high + step, slots.size() - 1));
  }
  const std::span near = std::span(slots).subspan(low, high - low);
  return low + static_cast<std::size_t>(
                   std::ranges::count_if(near, [&](Slot slot) { return slot.place <= place; }));
}

void LiveObjects::Region::put(Slot slot) {
  const std::size_t count = count_through(slot.place);
  if (count != 0 && slots[count - 1].size == 0) {
    slots[count - 1] = slot;
  } else if (count != slots.size() && slots[count].size == 0) {
    slots[count] = slot;
  } else {
    slots.insert(slots.begin() + static_cast<std::ptrdiff_t>(count), slot);
  }
  ++origins[slot.origin].objects;
  ++objects;
  last_place = slots.back().place;
}

// To close the gap each time would move much of the region.
void LiveObjects::Region::vacate(std::size_t index) {
  Slot& slot = slots[index];
  const bool is_last = slot.place == last_place;
  slot.size = 0;
  if (--origins[slot.origin].objects == 0) {
    unused_origins.push_back(slot.origin);
  }
  --objects;
  if (slots.size() > 2 * std::size_t{objects}) {
    std::erase_if(slots, [](Slot each) { return each.size == 0; });
  }
  while (is_last && !slots.empty() && slots.back().size == 0) {
    slots.pop_back();
  }
  if (is_last) {
    last_place = slots.empty() ? 0 : slots.back().place;
  }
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
  // Where stacks are many, few would be shared anyway.
  constexpr std::size_t kMostSearched = 32;
  const bool may_share = object.size < kLargeSize && objects >= kFewObjects;
  for (std::size_t age = 1; may_share && age <= std::min(origins.size(), kMostSearched); ++age) {
    Origin& origin = origins[origins.size() - age];
    if (origin.stack == object.stack && origin.objects != 0 && origin.large_size == 0 &&
        origin.call == object.call && origin.element_size == object.element_size) {
      origin.born_by = std::max(origin.born_by, object.born_by);
      return origins.size() - age;
    }
  }
  std::size_t unused = origins.size();
  if (!unused_origins.empty()) {
    unused = unused_origins.back();
    unused_origins.pop_back();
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

bool LiveObjects::insert(const LiveObject& object) {
  const std::uint64_t number = object.start >> kRegionShift;
  Region* region = region_to_change(number);
  if (region == nullptr) {
    regions_[number] = spare_ ? std::exchange(spare_, {}) : std::make_shared<Region>();
    region = region_to_change(number);
  }
  const std::size_t origin = region->origin_for(object);
  if (origin == kMostOrigins) {
    return false;
  }
  Slot slot{};
  slot.place = place_of(object.start) % 4096;
  slot.size = std::min<std::uint64_t>(object.size, kLargeSize) % 1024;
  slot.origin = origin % kMostOrigins;
  region->put(slot);
  ++size_;
  return true;
}

std::optional<LiveObject> LiveObjects::remove(std::uint64_t start, std::uint64_t time) {
  const std::uint64_t number = start >> kRegionShift;
  Region* const region = region_to_change(number);
  const std::size_t count = region != nullptr ? region->count_through(place_of(start)) : 0;
  if (count == 0) {
    return std::nullopt;
  }
  const LiveObject object = region->object_at(number, count - 1);
  if (object.size == 0 || object.start != start || object.born_from > time) {
    return std::nullopt;
  }
  region->vacate(count - 1);
  --size_;
  if (region->slots.empty()) {
    region->origins.clear();
    region->unused_origins.clear();
    own_regions_.erase(number);
    spare_ = std::move(regions_.extract(number).mapped());
  }
  return object;
}

void LiveObjects::prefetch(std::uint64_t start) const {
  if (const auto own = own_regions_.find(start >> kRegionShift); own != own_regions_.end()) {
    const Region& region = *own->second;
    asm volatile("");  // Without any effect, the compiler would drop the call.
    __builtin_prefetch(&region.slots[region.likely_index(place_of(start))]);
    __builtin_prefetch(region.origins.data());
  }
}

std::optional<LiveObject> LiveObjects::at_or_below(std::uint64_t address) const {
  const std::uint64_t number = address >> kRegionShift;
  if (const Region* const region = region_to_read(number)) {
    for (std::size_t count = region->count_through(place_of(address)); count != 0; --count) {
      if (region->slots[count - 1].size != 0) {
        return region->object_at(number, count - 1);
      }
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
