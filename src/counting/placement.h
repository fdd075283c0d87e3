#pragma once

#include <vector>

#include "event_descriptors.h"
#include "memprof/abi/event_attr.h"
#include "memprof/counting/counter_plan.h"
#include "memprof/counting/counters.h"
#include "memprof/host/host_paths.h"

// Where and how a planned counter is opened for a target.
namespace memprof::counting {

bool follows_tasks(const pmu::Event& event, const Target& target);

// Empty if the event's PMU has none of the target's CPUs.
std::vector<Place> places_of(const pmu::Event& event, const Target& target,
                             const host::HostPaths& paths);

abi::EventAttr counting_attr(const PlannedCounter& counter, const Target& target);

}  // namespace memprof::counting
