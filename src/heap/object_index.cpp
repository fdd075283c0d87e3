#include "memprof/heap/object_index.h"

#include <algorithm>
#include <utility>

namespace memprof::heap {

ObjectIndex::ObjectIndex(const perfdata::HeapNotes& notes) : notes_(&notes) {
  // Objects come before the summary that vouches for them, so a cut file can have none.
  if (!notes.summary.tracked) {
    return;
  }
  for (std::uint32_t index = 0; index < notes.objects.size(); ++index) {
    const perfdata::HeapObject& object = notes.objects[index];
    if (object.size != 0 && object.size <= ~object.start && object.from < object.until) {
      processes_[object.pid].objects.push_back(index);
    }
  }
  std::vector<timeline::Overlay::Layer> layers;
  for (auto& [pid, process] : processes_) {
    set_lone_objects_apart(process);
    std::ranges::stable_sort(process.objects, {},
                             [&](std::uint32_t index) { return notes.objects[index].from; });
    layers.clear();
    for (const std::uint32_t index : process.objects) {
      const perfdata::HeapObject& object = notes.objects[index];
      layers.push_back(
          {object.start, object.start + object.size, static_cast<std::uint32_t>(layers.size())});
      process.births.push_back(object.from);
    }
    process.overlay = timeline::Overlay(layers);
  }
}

void ObjectIndex::set_lone_objects_apart(Process& process) const {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> by_start;
  for (const std::uint32_t index : std::exchange(process.objects, {})) {
    by_start.emplace_back(notes_->objects[index].start, index);
  }
  std::ranges::sort(by_start);
  std::uint64_t covered_until = 0;
  for (std::size_t place = 0; place < by_start.size(); ++place) {
    const auto [start, index] = by_start[place];
    const std::uint64_t end = start + notes_->objects[index].size;
    if (start >= covered_until &&
        (place + 1 == by_start.size() || end <= by_start[place + 1].first)) {
      process.lone_objects.push_back(index);
      process.lone_starts.push_back(start);
    } else {
      process.objects.push_back(index);
    }
    covered_until = std::max(covered_until, end);
  }
  std::ranges::sort(process.objects);  // Of two born together, the later in the file is on top.
}

timeline::Found ObjectIndex::find(std::uint32_t pid, std::uint64_t address,
                                  std::uint64_t time) const {
  const auto known = processes_.find(pid);
  if (known == processes_.end()) {
    return {};
  }
  const std::uint64_t matched_until = notes_->summary.matched_until;
  if (time > matched_until) {
    return {.times = {.first = matched_until + 1}};
  }
  const Process& process = known->second;
  const auto next = static_cast<std::size_t>(
      std::ranges::upper_bound(process.lone_starts, address) - process.lone_starts.begin());
  timeline::Range gap;
  if (next != 0) {
    const std::uint32_t index = process.lone_objects[next - 1];
    const perfdata::HeapObject& object = notes_->objects[index];
    gap.first = object.start + object.size;
    if (address < gap.first) {
      timeline::Found found{.addresses = {object.start, gap.first - 1},
                            .times = {.last = matched_until}};
      narrow_to_life(found, index, time);
      return found;
    }
  }
  gap.last = next < process.lone_starts.size() ? process.lone_starts[next] - 1 : gap.last;
  timeline::Found found = find_among_the_rest(process, address, time);
  found.addresses.narrow_to(gap);
  return found;
}

// Live objects never overlap, so only the last one to be born at an address can be alive there.
timeline::Found ObjectIndex::find_among_the_rest(const Process& process, std::uint64_t address,
                                                 std::uint64_t time) const {
  const auto born = std::ranges::upper_bound(process.births, time) - process.births.begin();
  const auto top = process.overlay.top(address, static_cast<std::uint32_t>(born));
  timeline::Found found{.addresses = top.addresses,
                        .times = {.last = notes_->summary.matched_until}};
  if (top.next != timeline::kNone) {
    found.times.narrow_to({.last = process.births[top.next] - 1});
  }
  if (top.number != timeline::kNone) {
    narrow_to_life(found, process.objects[top.number], time);
  }
  return found;
}

void ObjectIndex::narrow_to_life(timeline::Found& found, std::uint32_t index,
                                 std::uint64_t time) const {
  const perfdata::HeapObject& object = notes_->objects[index];
  if (time < object.from) {
    found.times.narrow_to({.last = object.from - 1});
  } else if (time < object.until) {
    found.index = index;
    found.times.narrow_to({object.from, object.until - 1});
  } else {
    found.times.narrow_to({.first = object.until});
  }
}

}  // namespace memprof::heap
