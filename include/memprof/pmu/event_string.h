#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/event_attr.h"

// The syntax of -e, which is the same on every machine. event.h gives it a meaning.
namespace memprof::pmu {

inline constexpr std::size_t kMaxEventListBytes = 16384;

// The letters after an event.
struct Modifiers {
  bool user = false;          // u
  bool kernel = false;        // k
  bool hypervisor = false;    // h
  bool guest = false;         // G
  bool host = false;          // H
  bool not_idle = false;      // I
  bool pinned = false;        // D
  bool most_precise = false;  // P, whose level is for the caller to find
  std::uint8_t precise = 0;   // p, pp or ppp

  bool operator==(const Modifiers&) const = default;
  bool names_privilege() const { return user || kernel || hypervisor; }
  // Sets what the letters ask for, and leaves the rest of `attr` as it is.
  void apply_to(abi::EventAttr& attr) const;
};

// "HEAD", "HEAD:MODIFIERS" or "HEAD/TERMS/MODIFIERS".
struct EventSpec {
  std::string text;  // as typed, with its group's modifiers after its own
  std::string head;  // an event's name or, with slashes, perhaps a PMU's
  bool has_slashes = false;
  std::string terms;  // without name=
  std::string label;  // from name=
  Modifiers modifiers;
};

// The events between braces, leader first, or one event that stands alone.
using SpecGroup = std::vector<EventSpec>;

// Reads "cycles:u,{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=50/pp}". Throws UsageError.
std::vector<SpecGroup> parse_event_list(std::string_view text);

}  // namespace memprof::pmu
