#include "memprof/heap/object_index.h"

#include <algorithm>

namespace memprof::heap {

ObjectIndex::ObjectIndex(const perfdata::HeapNotes& notes) : notes_(&notes) {
  // Objects come before the summary that vouches for them, so a cut file can have none.
  if (!notes.summary.tracked) {
    return;
  }
  for (std::uint32_t index = 0; index < notes.objects.size(); ++index) {
    const perfdata::HeapObject& object = notes.objects[index];
    if (object.size != 0 && object.from < object.until) {
      processes_[object.pid].objects.push_back(index);
    }
  }
  std::vector<timeline::Overlay::Layer> layers;
  for (auto& [pid, process] : processes_) {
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

// Live objects never overlap, so only the last one to be born at an address can be alive there.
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
  const auto born = std::ranges::upper_bound(process.births, time) - process.births.begin();
  const auto top = process.overlay.top(address, static_cast<std::uint32_t>(born));
  timeline::Found found{.addresses = top.addresses, .times = {.last = matched_until}};
  if (top.next != timeline::kNone) {
    found.times.narrow_to({.last = process.births[top.next] - 1});
  }
  if (top.number == timeline::kNone) {
    return found;
  }
  const perfdata::HeapObject& object = notes_->objects[process.objects[top.number]];
  if (time < object.until) {
    found.index = process.objects[top.number];
    found.times.narrow_to({object.from, object.until - 1});
  } else {
    found.times.narrow_to({.first = object.until});
  }
  return found;
}

}  // namespace memprof::heap
