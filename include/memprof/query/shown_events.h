#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memprof/access/event_traits.h"

namespace memprof::query {

// The events whose samples are shown together, under the first one's description.
struct ShownEvents {
  std::vector<access::EventTraits> tables;
  std::vector<std::uint32_t> table_of_event;
};

// Ticks count as sampled accesses only where there are no others.
bool holds_accesses(std::span<const access::EventTraits> tables, std::uint32_t table);

ShownEvents shown_events(std::span<const access::EventTraits> events, bool merge_hybrid);

}  // namespace memprof::query
