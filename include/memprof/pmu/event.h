#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/cpu_list.h"
#include "memprof/pmu/catalog.h"
#include "memprof/pmu/encoding.h"
#include "memprof/pmu/event_string.h"
#include "memprof/pmu/pmu.h"

namespace memprof::pmu {

// Where an event's code came from. Only sysfs shows that the hardware has the event: drivers open
// any code, and one that the hardware lacks counts nothing.
enum class Origin : std::uint8_t {
  kGeneric,  // "page-faults", "cycles"
  kSysfs,
  kTable,
  kRaw,  // "r1cd", "cpu/event=0xcd/"
};

// One event on one PMU.
struct ResolvedEvent {
  // As typed, or its name= label. With several kinds of core, each one's name has its PMU in it.
  std::string name;
  // In the catalog. Null for a software event, and for a generic or rNNN one with no core PMU.
  const Pmu* pmu = nullptr;
  Origin origin = Origin::kRaw;
  Alias alias;  // the name that was used, with its scale and unit; empty for kRaw
  Encoding encoding;
  Modifiers modifiers;
  CpuList cpus;  // where it can be opened

  bool is_on_system_pmu() const { return pmu != nullptr && pmu->is_system(); }
};

// An alias of `pmu`, refined by `terms`. Throws Error if the PMU's formats cannot encode it.
ResolvedEvent alias_event(const Pmu& pmu, const Alias& alias, Origin origin,
                          std::string_view terms = "");

// What `spec` means on this machine: an event for each PMU that has it, so one for each kind of
// core or for each instance of a system PMU. Never empty: throws Error, naming what is unknown and
// the nearest thing that is known. Tables are read only for a name that sysfs does not list.
std::vector<ResolvedEvent> resolve_event(const Catalog& catalog, const EventSpec& spec);

// A table says what a family of processors may have, and sysfs what this one has. Gives the reason
// if sysfs shows that the table's `event` is not there. It would still open, and count nothing.
std::optional<std::string> why_absent(const Catalog& catalog, const ResolvedEvent& event);

}  // namespace memprof::pmu
