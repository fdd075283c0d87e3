#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "memprof/perfdata/heap_notes.h"

namespace memprof::access {

// How many objects share a name or a site. A variable is one object that is always alive.
struct ObjectCounts {
  std::uint64_t size = 0;  // of each; zero if they differ
  // In one process, at the moment when they took most bytes.
  std::uint64_t live_objects = 0;
  std::uint64_t live_bytes = 0;
  // Over the whole run.
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  bool is_exact = true;  // If not, those four are lower bounds.

  friend bool operator==(const ObjectCounts&, const ObjectCounts&) = default;
};

// Of the objects of some of a recording's stacks, each given once. Nothing if one has no counts.
std::optional<ObjectCounts> counts_of_stacks(std::span<const perfdata::HeapStack> all,
                                             std::span<const std::uint32_t> stacks);

}  // namespace memprof::access
