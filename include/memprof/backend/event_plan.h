#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/abi/event_attr.h"
#include "memprof/abi/record.h"
#include "memprof/base/cpu_list.h"

namespace memprof::backend {

enum class EventRole : std::uint8_t {
  kSamples,     // writes memory samples, which go to the file as they are
  kBursts,      // is not opened: the agent writes its memory samples, a burst for each tick
  kTimerTicks,  // writes samples with registers, from which the recorder rebuilds addresses
  kSpeTrace,    // writes packets to an AUX buffer, and no samples
  kCounts,      // is there for its group's sake, and writes nothing
  kTracks,      // writes only the records of tasks and mappings
};

struct PlannedEvent {
  std::string name;
  std::string pmu;
  EventRole role = EventRole::kSamples;
  // Complete. With no wake-up marks, the kernel wakes the recorder when a ring is half full.
  abi::EventAttr attr;
  std::optional<std::size_t> leader;  // the index of its group's leader, which comes earlier
  CpuList cpus;
  // If the kernel refuses attr.precise_ip, lower values are worth trying, down to this one.
  std::uint8_t lowest_precise_ip = 0;
  // Set if the event samples one direction only, whatever its data_src words claim.
  std::optional<abi::AccessTypes> direction;
};

// For each CPU, where samples have copies of their stacks and the user may lock that much.
inline std::uint64_t stack_ring_bytes(std::size_t cpus) {
  constexpr std::uint64_t kMiB = 1 << 20;
  return std::clamp(std::bit_floor(256 * kMiB / cpus), 2 * kMiB, 8 * kMiB);
}

// What the library that is preloaded into the command does.
struct AgentPlan {
  std::string path;    // empty if nothing is preloaded
  bool probe = false;  // it takes all the samples, and no event is opened
  bool heap = false;   // it logs allocations
  bool all_allocations = false;
  bool insists = false;     // as in channel::Settings
  std::string why_no_heap;  // a clause for people: "--no-heap was given"
  std::uint64_t tick_period_ns = 0;
  std::uint64_t ticks_per_burst = 1;
  // With the probe: opened only on a process that turns out to be unfit for the agent.
  std::optional<PlannedEvent> timer;
};

// Everything that `record` opens. Plain data: making one touches no kernel.
// Exactly one event has attr.mmap set. It reports tasks and mappings, on every online CPU, and has
// the role kTracks unless a sampling event can do that job too. Leaders are opened disabled, and
// those without enable_on_exec are the recorder's to enable.
struct EventPlan {
  std::string backend;
  std::vector<PlannedEvent> events;  // in opening order
  // What the recording will hold. Less than was asked for, if the machine has no more.
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  // The events cannot choose a direction, so the recorder drops samples that `types` rules out.
  bool filters_in_software = false;
  // The events cannot choose a privilege level, so the recorder keeps only samples of this mode.
  std::optional<abi::CpuMode> only_mode;
  std::optional<std::uint64_t> ldlat_cycles;  // loads faster than this are not sampled
  bool has_true_lost_count = true;  // the kernel's count for each event holds nothing but losses
  AgentPlan agent;
  std::vector<std::string> notes;  // each request that was changed or cannot be met, and why

  // The first event with that role, or null.
  const PlannedEvent* find(EventRole role) const {
    const auto found = std::ranges::find(events, role, &PlannedEvent::role);
    return found != events.end() ? &*found : nullptr;
  }
  bool traces() const { return find(EventRole::kSpeTrace) != nullptr; }
  bool has_hardware() const { return traces() || find(EventRole::kSamples) != nullptr; }
  bool copies_stacks() const {
    const auto copies = [](const PlannedEvent& event) {
      return event.attr.samples(abi::kSampleStackUser);
    };
    return std::ranges::any_of(events, copies) || (agent.timer && copies(*agent.timer));
  }
  // Hardware's samples say where accesses were served, and the clock's beside them say how long
  // that took. They are the last event, and a recording can do without them.
  bool has_ticks_beside_hardware() const {
    return has_hardware() && events.back().role == EventRole::kTimerTicks;
  }
};

}  // namespace memprof::backend
