#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/perfdata/recording.h"

namespace memprof::access {

// What an event's samples mean. A file from perf does not say, so this is inferred for it.
struct EventKind {
  std::string name;
  std::string backend;  // empty for an event that samples no memory accesses, such as cycles
  // False for an event that only tracks tasks or leads a group: any samples of it are left out.
  bool reported = true;
  // Its samples are of any instruction, and those that access no memory are left out.
  bool samples_any_instruction = false;
  // It is a clock: a sample's period is the CPU nanoseconds that it stands for.
  bool measures_cpu_time = false;
  std::optional<abi::AccessTypes> direction;  // overrides what its data_src words say
  std::optional<std::uint64_t> ldlat_cycles;
  // The probe backend's accesses. Those with the same tid and time are one burst, and are not
  // independent of each other. Their weights are clock ticks; zero means that there is none.
  bool in_bursts = false;
  // The probe backend's other event: a timer sample for each burst, with its tid and time. Its
  // period is CPU time in nanoseconds, and its address, if it has one, is inferred.
  bool is_tick = false;
};

std::vector<EventKind> event_kinds(const perfdata::Recording& recording);

}  // namespace memprof::access
