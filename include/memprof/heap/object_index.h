#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/perfdata/heap_notes.h"
#include "memprof/timeline/overlay.h"

namespace memprof::heap {

// The sampled heap objects of a recording, by process, address and time. An object's identity is
// its index in objects(), which is its place in the file. Immutable, so threads may share it.
class ObjectIndex {
 public:
  // `notes` must outlive this object.
  explicit ObjectIndex(const perfdata::HeapNotes& notes);

  // Found::index is an index into objects(), or kNone. The answer holds throughout the ranges
  // that come with it, for callers to cache.
  timeline::Found find(std::uint32_t pid, std::uint64_t address, std::uint64_t time) const;

  std::span<const perfdata::HeapObject> objects() const { return notes_->objects; }
  std::span<const perfdata::HeapStack> stacks() const { return notes_->stacks; }
  const perfdata::HeapSummary& summary() const { return notes_->summary; }

 private:
  struct Process {
    // Most objects share their addresses with no other, and one binary search finds those.
    std::vector<std::uint32_t> lone_objects;  // by start
    std::vector<std::uint64_t> lone_starts;
    std::vector<std::uint32_t> objects;  // the rest, by birth
    std::vector<std::uint64_t> births;
    timeline::Overlay overlay;  // a layer's number is its place in those two
  };

  void set_lone_objects_apart(Process& process) const;
  timeline::Found find_among_the_rest(const Process& process, std::uint64_t address,
                                      std::uint64_t time) const;
  void narrow_to_life(timeline::Found& found, std::uint32_t index, std::uint64_t time) const;

  const perfdata::HeapNotes* notes_;
  std::unordered_map<std::uint32_t, Process> processes_;
};

}  // namespace memprof::heap
