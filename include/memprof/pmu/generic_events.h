#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::pmu {

// An event that the perf ABI numbers, so that its name is the same on every machine. The kernel
// maps a hardware or cache event to the processor's own, and refuses one that has no equivalent.
struct GenericEvent {
  std::string name;
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  std::string description;
  double scale = 1;
  std::string unit;
};

// Each under its usual name: software events, then hardware events, then cache events.
std::vector<GenericEvent> generic_events();

// Every name that find_generic_event knows.
std::vector<std::string> generic_event_names();

// In any case of letters. Knows the short names too, such as "faults" and "cs".
std::optional<GenericEvent> find_generic_event(std::string_view name);

}  // namespace memprof::pmu
