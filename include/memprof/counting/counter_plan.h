#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/pmu/catalog.h"
#include "memprof/pmu/event.h"

namespace memprof::counting {

// Intel's issue slots, and the four events of level 1 that divide them.
inline constexpr std::string_view kSlotsEvent = "slots";
inline constexpr std::array<std::string_view, 4> kTopDownEvents{
    "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"};

struct PlannedCounter {
  pmu::ResolvedEvent event;
  // Rows are numbered from 0. The instances of a system PMU share one, and are added up.
  std::size_t row = 0;
  std::optional<std::size_t> leader;  // the index of its group's leader, which comes earlier
};

// Everything that `stat` opens. Making one touches no kernel. It points into the catalog.
struct CounterPlan {
  std::vector<PlannedCounter> counters;  // in opening order
  bool skippable = false;                // the rest go on without a counter that the machine lacks
};

// The kernel opens these for counting too, and they stay at zero or count only tagged operations.
bool is_only_for_sampling(const pmu::ResolvedEvent& event);

// For `event` and the leader that it needs, if any.
CounterPlan plan_one_counter(const pmu::Catalog& catalog, pmu::ResolvedEvent event);

// From the values of -e. Throws Error for an event that is unknown or cannot be counted.
CounterPlan plan_named_counters(const pmu::Catalog& catalog, std::span<const std::string> lists);

// Faults, cache and TLB misses, and top-down level 1 on each core PMU whose sysfs lists it.
CounterPlan plan_default_counters(const pmu::Catalog& catalog, bool cpu_wide);

}  // namespace memprof::counting
