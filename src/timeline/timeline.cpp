#include "memprof/timeline/timeline.h"

#include <algorithm>

namespace memprof::timeline {
namespace {

// The version that holds at `time`, or null. Narrows `times` to when that is so.
template <typename Versions>
const auto* version_at(const Versions& versions, std::uint32_t id, std::uint64_t time,
                       Range& times) {
  using Version = typename Versions::mapped_type::value_type;
  const Version* current = nullptr;
  if (const auto entry = versions.find(id); entry != versions.end()) {
    const auto& list = entry->second;
    const auto later = std::ranges::upper_bound(list, time, {}, &Version::time);
    if (later != list.end()) {
      times.narrow_to({.last = later->time - 1});
    }
    if (later != list.begin()) {
      current = &later[-1];
      times.narrow_to({.first = current->time});
    }
  }
  return current;
}

}  // namespace

Found Timeline::find_in_space(std::uint32_t space, std::uint64_t address,
                              std::uint64_t time) const {
  Found found;
  const auto made = static_cast<std::uint32_t>(
      std::ranges::upper_bound(mappings_, time, {}, &Mapping::time) - mappings_.begin());
  Overlay::Top top = spaces_[space].overlay.top(address, made);
  found.addresses = top.addresses;
  if (top.next != kNone) {
    found.times.last = mappings_[top.next].time - 1;
  }
  while (top.number == kNone && spaces_[space].parent != kNone) {
    const Space& child = spaces_[space];
    space = child.parent;
    top = spaces_[space].overlay.top(address, child.inherited_end);
    found.addresses.narrow_to(top.addresses);
  }
  found.index = top.number;
  if (found.index != kNone) {
    found.times.first = mappings_[found.index].time;
  }
  return found;
}

Found Timeline::find(std::uint32_t pid, std::uint64_t address, std::uint64_t time) const {
  Range life;
  const auto* const space = version_at(spaces_by_pid_, pid, time, life);
  Found found = space != nullptr ? find_in_space(space->value, address, time) : Found{};
  found.times.narrow_to(life);
  return found;
}

Found Timeline::find_in_kernel(std::uint64_t address, std::uint64_t time) const {
  return find_in_space(kKernelSpace, address, time);
}

const Mapping* Timeline::mapping_below(const Mapping& mapping) const {
  // A gap is crossed in steps, one for each edge of a mapping that is made there later.
  constexpr int kMostSteps = 32;
  std::uint64_t reached = mapping.start;
  for (int step = 0; step < kMostSteps && reached != 0; ++step) {
    const Found found = find_in_space(mapping.space, reached - 1, mapping.time);
    if (found.index != kNone) {
      return &mappings_[found.index];
    }
    reached = found.addresses.first;
  }
  return nullptr;
}

Program Timeline::program(std::uint32_t pid, std::uint64_t time) const {
  Program program;
  if (const auto* const space = version_at(spaces_by_pid_, pid, time, program.times)) {
    program.space = space->value;
    program.began_since_boot = spaces_[space->value].began_since_boot;
  }
  return program;
}

Thread Timeline::thread(std::uint32_t tid, std::uint64_t time) const {
  Range times;
  const auto* const version = version_at(threads_by_tid_, tid, time, times);
  Thread thread = version != nullptr ? version->value : Thread{};
  thread.times = times;
  return thread;
}

}  // namespace memprof::timeline
