#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/access/level.h"
#include "memprof/perfdata/recording.h"

namespace memprof::access {

// Where an event's cache levels come from.
enum class LevelSource : std::uint8_t {
  kNone,
  kHardware,  // latencies are in the core's cycles
  kTiming,    // latencies are in clock ticks, and a level may name two places
};

// What an event's samples mean. A file from perf does not say, so this is inferred for it. Only
// event_traits.cpp knows the backends by name: everything else asks these.
struct EventTraits {
  std::string name;
  std::string backend;  // to show; empty for an event that samples no accesses, such as cycles
  // False for an event that only tracks tasks or leads a group: any samples of it are left out.
  bool reported = true;

  // A sample's period is the CPU nanoseconds that it stands for.
  bool is_clock = false;
  // A clock whose samples the recorder tied to the access that ran last. These carry the wait.
  bool is_tick = false;
  // A tick that comes only outside the kernel. The probe's stand for the time in it too.
  bool skips_kernel_time = false;
  // The id of those of the probe's ticks that the timer took, in processes that had no agent.
  std::optional<std::uint64_t> timer_id;
  // Its samples are of any instruction, and those that access no memory are left out.
  bool samples_any_instruction = false;
  // It picks one every so many cycles, and so favours those of code that stalls.
  bool picks_by_cycles = false;
  // Samples with the same tid and time are neighbours in one run of the program.
  bool in_bursts = false;
  // The kernel moves the period of an event that counts_events(), and its samples give it or not.
  bool period_may_vary = false;
  bool lacks_periods = false;
  // Its records are packets in a trace, and not samples.
  bool is_trace = false;
  // The sampled instruction is the one that made the access, and not a later one.
  bool has_exact_ip = false;

  LevelSource levels = LevelSource::kNone;
  SourceDialect dialect = SourceDialect::kUsual;
  bool times_only_misses = false;  // of L1
  bool reports_hitm = false;
  bool may_report_peer = false;

  std::optional<abi::AccessTypes> direction;  // overrides what its data_src words say
  std::optional<std::uint64_t> ldlat_cycles;
  bool ldlat_applies_to_stores = false;
  bool ldlat_drops_stores = false;

  bool samples_memory() const { return !backend.empty(); }
  // A sample stands for its period of events. A clock's period is a time, and so is a burst's.
  bool counts_events() const { return !is_clock && !in_bursts; }
};

// What a sample stands for if it does not give its own period. At least one.
std::uint64_t fixed_period(const abi::EventAttr& attr);

// It may read the start of the data, and so throws Error.
std::vector<EventTraits> event_traits(const perfdata::Recording& recording);

}  // namespace memprof::access
