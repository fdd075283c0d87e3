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
};

std::vector<EventKind> event_kinds(const perfdata::Recording& recording);

}  // namespace memprof::access
