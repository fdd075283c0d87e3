#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/request.h"
#include "memprof/pmu/encoding.h"
#include "memprof/pmu/pmu.h"

namespace memprof::backend {

constexpr bool includes(abi::AccessTypes types, abi::AccessTypes wanted) {
  return (static_cast<std::uint8_t>(types) & static_cast<std::uint8_t>(wanted)) != 0;
}

// An event to be sampled, before the request and the machine's limits are applied to it.
struct Selection {
  std::string name;
  const pmu::Pmu* pmu = nullptr;  // null for the timer
  pmu::Encoding encoding;
  std::string description;
  bool named_by_user = false;
  std::uint8_t precise_ip = 0;  // from a p modifier

  // Zero for a term that the PMU does not have.
  std::uint64_t term(std::string_view term_name) const;
  // Does nothing for a term that the PMU does not have.
  void set_term(std::string_view term_name, std::uint64_t value);
  // Whether the event's code is that of the PMU's alias, however it was spelled.
  bool is_alias(std::string_view alias) const;
};

// Throws Refused if sysfs lacks one of the terms.
Selection select_event(const pmu::Pmu& pmu, std::string_view terms, std::string description);

// Intel and Power both list a load event and a store event in sysfs, under the same two names.
bool lists_memory_events(const pmu::Pmu& pmu);
std::vector<Selection> listed_memory_events(const std::vector<const pmu::Pmu*>& pmus,
                                            abi::AccessTypes types);
// Nothing if the event is neither of them.
std::optional<abi::AccessTypes> listed_direction(const Selection& event);

// Looks up request.events. What their modifiers say of privilege levels goes into request.scope.
// The names that `perf mem record -e` has for a backend's own events go into request.types, and
// give no Selection. Throws Error for an event that is unknown or cannot sample memory.
std::vector<Selection> select_named_events(const Machine& machine, Request& request);

}  // namespace memprof::backend
