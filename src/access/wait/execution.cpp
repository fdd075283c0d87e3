#include "wait/execution.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "memprof/abi/data_source.h"
#include "memprof/base/memo.h"

namespace memprof::access {
namespace {

using perfdata::StallEvidence;

// These decide only how the ticks on one instruction are divided between its hits and its misses,
// so rough values do: a miss costs tens of hits on any processor. They come from twin runs.
constexpr float kHitCycles = 2;
// A miss waits only beyond what it would take from L2.
constexpr float kL2Cycles = 11;
// After a mispredicted branch nothing hides even a hit, and ticks fall on it.
constexpr float kRestartCycles = 7;
// In one burst, which has a few thousand instructions.
constexpr std::uint32_t kExecutionsOfTightLoop = 16;
// Independent misses overlap as far as the core looks ahead.
constexpr float kWindowInstructions = 200;
// However many could overlap, each costs this, and a part of its latency.
constexpr float kOverlappedLineCycles = 2.5;
constexpr float kMostOverlapped = 14;
// A core has from two to six page walkers.
constexpr float kMostOverlappedWalks = 4;
// Where each visit of a scan is to a new line, the rest of the loop has ticks of its own.
constexpr float kScannedHitCycles = 1.3F;
// A slow store's wait is spread over those that queue behind it.
constexpr float kStoresBehindOne = 32;
// A store that misses holds nothing up until the queue behind it is full, after about so many
// instructions.
constexpr float kQueuedInstructions = 500;
// No hit in a core's own caches takes this long.
constexpr std::uint64_t kSlowestHitCycles = 60;

Cause cause_of(Level level) {
  switch (level) {
    case Level::kFillBuffer:  // the line was already on its way
    case Level::kL2MissBuffer:
    case Level::kStreaming:
      return Cause::kBandwidth;
    case Level::kL3:
      return Cause::kL3;
    case Level::kOtherCore:
    case Level::kOtherCoreOrRam:
      return Cause::kOtherCore;
    case Level::kMemorySideCache:
    case Level::kRam:
      return Cause::kRam;
    case Level::kRemote:
    case Level::kFarMemory:  // to Linux it is a node, and the remedy is the same
      return Cause::kRemote;
    case Level::kL3OrRam:
    case Level::kIo:
    case Level::kOther:
      return Cause::kUnknown;
    case Level::kL1:
    case Level::kL1OrL2:
    case Level::kL2:
    case Level::kL2OrL3:
    case Level::kUnknown:
      break;
  }
  return Cause::kNone;
}

// Gives an execution its costs. `overlap` is how many such misses the core has in flight at once.
void set_costs(Execution& execution, float line, float walk, float hit, float overlap) {
  const auto count = static_cast<float>(execution.count);
  line = execution.cause == Cause::kNone ? 0 : line;
  const float wait = std::max((line + walk) / overlap - hit, 0.0F);
  execution.hit_cycles = count * hit;
  execution.line_cycles = wait > 0 ? count * wait * line / (line + walk) : 0;
  execution.walk_cycles = wait > 0 ? count * wait * walk / (line + walk) : 0;
}

float overlap_of(float line, float walk, std::uint16_t interval) {
  const float by_window = kWindowInstructions / static_cast<float>(interval);
  const float by_bandwidth = (line + walk) / (kOverlappedLineCycles + line / kMostOverlapped +
                                              walk / kMostOverlappedWalks);
  return std::max(std::min(by_window, by_bandwidth), 1.0F);
}

// Of a hit, or of a miss that no prefetcher foresaw.
void set_load_costs(Execution& execution, const StallEvidence& evidence) {
  const auto line = static_cast<float>(evidence.line_cycles);
  const auto walk = static_cast<float>(evidence.walk_cycles);
  const bool overlaps = (evidence.flags & StallEvidence::kDependent) == 0 && evidence.interval != 0;
  const auto overlap = [&](float its_line, float its_walk) {
    return overlaps ? overlap_of(its_line, its_walk, evidence.interval) : 1;
  };
  const float hit =
      execution.cause != Cause::kNone ? kL2Cycles / overlap(kL2Cycles, 0) : kHitCycles;
  set_costs(execution, line, walk, hit, overlap(line, walk));
  if ((evidence.flags & StallEvidence::kRestarted) != 0) {
    execution.hit_cycles += static_cast<float>(execution.count) * kRestartCycles;
  }
}

// Of a scattered store in a tight loop. Its misses overlap with that work too, which
// hide_stores_behind_work takes off.
void set_store_costs(Execution& execution, const StallEvidence& evidence,
                     const perfdata::LevelTimes& machine) {
  const auto room = static_cast<float>(machine.room_for_misses());
  const float overlap = std::clamp(
      kQueuedInstructions / std::max(static_cast<float>(evidence.interval), 1.0F), 1.0F, room);
  set_costs(execution, static_cast<float>(evidence.line_cycles) / overlap,
            static_cast<float>(evidence.walk_cycles) / std::min(overlap, kMostOverlappedWalks), 0,
            1);
  execution.work_cycles = work_cycles_of(evidence.scan);
  execution.hit_cycles = static_cast<float>(execution.count) * execution.work_cycles;
}

std::uint64_t rank_of(std::uint64_t clock, std::uint64_t address, std::uint64_t more) {
  return mix(mix(mix(clock) >> 7 ^ address) >> 7 ^ more);
}

}  // namespace

void set_scan_costs(Execution& execution) {
  const Scan& scan = execution.scan;
  const float work =
      scan.step != 0 && scan.step < kLineOffsets ? scan.work_cycles : kScannedHitCycles;
  const float line =
      scan.was_rehearsed()
          ? work + std::max(scan.rehearsed_line_cycles - scan.rehearsed_hit_cycles, 0.0F)
          : std::hypot(scan.line_cycles, work);
  set_costs(execution, line, 0, work, 1);
}

bool is_queued(const StallEvidence& evidence) {
  return evidence.waiting_ip != 0 && evidence.waiting_ip != evidence.ip;
}

Execution execution_of(const StallEvidence& evidence, const perfdata::LevelTimes& machine) {
  const auto source = abi::DataSource::unpack(evidence.data_src);
  // A burst's executions share a rank, since only all of them together are in proportion.
  Execution execution{.rank = rank_of(evidence.time, 0, evidence.tid),
                      .clock = evidence.time,
                      .ip = evidence.ip,
                      .address = evidence.address,
                      .data_src = evidence.data_src,
                      .tid = evidence.tid,
                      .count = std::max(evidence.executions, 1U),
                      .cause = cause_of(level_of(source, SourceDialect::kTimed)),
                      .is_next_of_chase = (evidence.flags & StallEvidence::kNextOfChase) != 0};
  // Unlike a sample's, this line was found not to be one that L2 would have held.
  if ((source.lvl & abi::kLvlL2) != 0 && (source.lvl & abi::kLvlL3) != 0) {
    execution.cause = Cause::kL3;
  }
  const auto line = static_cast<float>(evidence.line_cycles);
  const auto walk = static_cast<float>(evidence.walk_cycles);
  const bool is_dependent = (evidence.flags & StallEvidence::kDependent) != 0;
  const bool is_scan = execution.cause == Cause::kBandwidth && evidence.stride != 0;
  if (is_queued(evidence)) {
    set_costs(execution, is_scan ? scanned_line_cycles(line, machine) : line, walk, 0,
              is_dependent ? 1 : kStoresBehindOne);
  } else if (is_scan) {
    execution.scan = Scan::of(evidence, machine);
    set_scan_costs(execution);
  } else if (source.lock == abi::kLockLocked) {
    set_costs(execution, line, walk, kUsualLockedHitCycles, 1);
    execution.work_cycles = work_cycles_of(evidence.scan);
  } else if (execution.cause == Cause::kOtherCore) {
    set_costs(execution, line, walk, kHitCycles, 1);
  } else if (evidence.stride == 0 && evidence.scan.work != 0) {
    set_store_costs(execution, evidence, machine);
  } else {
    set_load_costs(execution, evidence);
    // Such misses have costs of their own, which only a rehearsal overrules.
    const Scan scan = Scan::of(evidence, machine);
    execution.scan = scan.was_rehearsed() ? scan : Scan{.step = scan.step};
  }
  return execution;
}

// A loop runs as fast as the slower of its work and its stores. One burst has too few misses to say
// which that is.
void hide_stores_behind_work(std::span<Execution> executions) {
  constexpr unsigned kPooledBursts = 8;
  for (auto first = executions.begin(); first != executions.end();) {
    auto end = first;
    for (unsigned bursts = 0; bursts < kPooledBursts && end != executions.end(); ++bursts) {
      end = std::ranges::upper_bound(end, executions.end(), end->clock, {}, &Execution::clock);
    }
    auto stores = std::span(first, end) | std::views::filter([](const Execution& each) {
                    return each.work_cycles != 0 && !is_locked(each);
                  });
    float misses = 0;
    float work = 0;
    for (const Execution& store : stores) {
      misses += store.wait_cycles();
      work += store.hit_cycles;
    }
    const float exposed = misses > work ? 1 - work / misses : 0;
    for (Execution& store : stores) {
      store.line_cycles *= exposed;
      store.walk_cycles *= exposed;
    }
    first = end;
  }
}

bool is_locked(const Execution& execution) {
  return abi::DataSource::unpack(execution.data_src).lock == abi::kLockLocked;
}

void make_contended(Execution& execution, const Contention& contention, float locked_hit_cycles) {
  const auto own = abi::DataSource::unpack(execution.data_src);
  auto source = abi::DataSource::unpack(contention.data_src);
  source.op = own.op;
  source.lock = own.lock;
  execution.data_src = source.pack();
  execution.cause = Cause::kOtherCore;
  if (!is_locked(execution)) {
    set_costs(execution, contention.latency, 0, kHitCycles, 1);
    return;
  }
  // The threads take turns, so each operation waits for one of every other thread's. A line's new
  // owner keeps it for several operations, and for more of them the longer it took to come, so
  // their part of that time grows only as its root.
  const float in_turn =
      static_cast<float>(contention.threads) * (locked_hit_cycles + std::sqrt(contention.latency));
  const float alone =
      execution.count >= kExecutionsOfTightLoop ? 0 : locked_hit_cycles + contention.latency;
  const float cost = std::max(in_turn, alone);
  // A tight loop's arithmetic goes on meanwhile. Only that part is hidden which gets no ticks of
  // its own.
  constexpr float kTicksOnAtomic = 0.6F;
  constexpr float kLeastExposed = 0.2F;
  const float beyond_hit = cost - locked_hit_cycles;
  const float exposed = std::clamp((cost - execution.work_cycles) / kTicksOnAtomic,
                                   kLeastExposed * beyond_hit, beyond_hit);
  set_costs(execution, cost, 0, cost - exposed, 1);
}

Execution execution_of(const Access& sample, const EventTraits& event) {
  const auto source = abi::DataSource::unpack(sample.data_src);
  Execution execution{.rank = rank_of(sample.clock, sample.addr, sample.weight << 32 | sample.tid),
                      .clock = sample.clock,
                      .ip = sample.ip,
                      .address = sample.addr,
                      .data_src = sample.data_src,
                      .tid = sample.tid,
                      .cause = cause_of(level_of(source, event.dialect))};
  const auto latency = static_cast<float>(sample.weight);
  const bool is_vague = execution.cause == Cause::kUnknown || execution.cause == Cause::kBandwidth;
  if (source.pattern == abi::kPatternStreaming) {
    execution.scan.line_cycles = scanned_line_cycles(0, {});
    set_scan_costs(execution);
  } else {
    if (is_vague && sample.weight <= kSlowestHitCycles) {
      execution.cause = Cause::kNone;
    }
    // Hardware gives one latency for both, so the TLB is blamed only where the line was at hand.
    const bool is_walk = event.levels == LevelSource::kHardware &&
                         execution.cause == Cause::kNone && (source.dtlb & abi::kTlbMiss) != 0;
    set_costs(execution, latency, is_walk ? latency : 0, kHitCycles, 1);
  }
  // Of an instruction's samples, one that was taken at a longer period stands for more executions.
  for (float* cycles : {&execution.hit_cycles, &execution.line_cycles, &execution.walk_cycles}) {
    *cycles *= static_cast<float>(sample.occurrences);
  }
  return execution;
}

}  // namespace memprof::access
