#include "wait/execution.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ranges>

#include "memprof/abi/data_source.h"
#include "memprof/base/memo.h"

namespace memprof::access {
namespace {

using perfdata::StallEvidence;

// These decide only how the ticks on one instruction are divided between its hits and its misses,
// so rough values do: a miss costs tens of hits on any processor. They come from twin runs.
constexpr float kHitCycles = 2;
// In one burst, which has a few thousand instructions.
constexpr std::uint32_t kExecutionsOfTightLoop = 16;
// Independent misses overlap as far as the core looks ahead.
constexpr float kWindowInstructions = 200;
// However many could overlap, each costs this, and a part of its latency.
constexpr float kOverlappedLineCycles = 2.5;
constexpr float kMostOverlapped = 14;
// A core has from two to six page walkers.
constexpr float kMostOverlappedWalks = 4;
// The same for a scan, where the prefetcher hides more.
constexpr float kScannedLineCycles = 2;
constexpr float kOverlappedInScan = 28;
constexpr float kScannedHitCycles = 1.3F;
// A scan that skips lines is prefetched less well.
constexpr float kSkippingOverDense = 1.5F;
// A step to a new page also takes a walk, several of which overlap.
constexpr float kScannedPageCycles = 16;
constexpr std::int64_t kPageBytes = 4096;
// Prefetchers seldom follow a longer step. Lines that are a multiple of it apart share few sets.
constexpr std::int64_t kLongestFollowedStep = 1024;
// A line that is written must also go back to memory.
constexpr float kWrittenOverRead = 1.4F;
constexpr float kInstructionsInCycle = 4;
// One timing of a busy bus can be several times this, which says nothing of the bandwidth.
constexpr float kLongestScanLatency = 270;
// A slow store's wait is spread over those that queue behind it.
constexpr float kStoresBehindOne = 32;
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
  if (wait > 0) {
    execution.line_cycles = count * wait * line / (line + walk);
    execution.walk_cycles = count * wait * walk / (line + walk);
  }
}

float overlap_of(float line, float walk, std::uint16_t interval) {
  const float by_window = kWindowInstructions / static_cast<float>(interval);
  const float by_bandwidth = (line + walk) / (kOverlappedLineCycles + line / kMostOverlapped +
                                              walk / kMostOverlappedWalks);
  return std::max(std::min(by_window, by_bandwidth), 1.0F);
}

float scanned_line_cycles(float latency) {
  return kScannedLineCycles +
         (latency != 0 ? std::min(latency, kLongestScanLatency) : kLongestScanLatency) /
             kOverlappedInScan;
}

// The wait is what a line takes beyond the instructions that work through it. The two overlap, but
// not perfectly, since the prefetcher starts afresh at each page. Where each visit is to a new
// line, the rest of the loop has ticks of its own, so only the access itself counts as work.
void set_scan_costs(Execution& execution, float latency, std::uint16_t interval, bool only_stores,
                    std::int64_t step) {
  const float visit = std::max(static_cast<float>(interval) / kInstructionsInCycle, 1.0F);
  const float work = execution.stride != 0
                         ? visit * kLineOffsets / static_cast<float>(execution.stride)
                         : kScannedHitCycles;
  float line = scanned_line_cycles(latency);
  if (step >= kPageBytes) {
    line += kScannedPageCycles;
  } else if (step > std::int64_t{kLineOffsets}) {
    line *= kSkippingOverDense;
  }
  // Stores wait wherever their queue fills, so their ticks have no peak in the line.
  if (only_stores) {
    line *= kWrittenOverRead;
    execution.stride = 0;
  }
  set_costs(execution, std::hypot(line, work), 0, work, 1);
}

std::uint64_t rank_of(std::uint64_t clock, std::uint64_t address, std::uint64_t more) {
  return mix(mix(mix(clock) >> 7 ^ address) >> 7 ^ more);
}

}  // namespace

bool is_queued(const StallEvidence& evidence) {
  return evidence.waiting_ip != 0 && evidence.waiting_ip != evidence.ip;
}

Execution execution_of(const StallEvidence& evidence) {
  const auto source = abi::DataSource::unpack(evidence.data_src);
  // A burst's executions share a rank, since only all of them together are in proportion.
  Execution execution{
      .rank = rank_of(evidence.time, 0, evidence.tid),
      .clock = evidence.time,
      .ip = evidence.ip,
      .address = evidence.address,
      .data_src = evidence.data_src,
      .tid = evidence.tid,
      .count = std::max(evidence.executions, 1U),
      .stride = static_cast<std::int8_t>(
          std::llabs(evidence.stride) < std::int64_t{kLineOffsets} ? std::abs(evidence.stride) : 0),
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
    set_costs(execution, is_scan ? scanned_line_cycles(line) : line, walk, 0,
              is_dependent ? 1 : kStoresBehindOne);
  } else if (is_scan) {
    set_scan_costs(execution, line, evidence.interval, source.op == abi::kOpStore,
                   std::llabs(evidence.stride));
    if (std::llabs(evidence.stride) > kLongestFollowedStep) {
      execution.long_step = static_cast<std::uint32_t>(std::llabs(evidence.stride));
      execution.cached_share =
          static_cast<float>(evidence.cached) / static_cast<float>(execution.count);
    }
  } else if (source.lock == abi::kLockLocked) {
    set_costs(execution, line, walk, kUsualLockedHitCycles, 1);
  } else if (is_dependent || evidence.interval == 0 || execution.cause == Cause::kOtherCore) {
    set_costs(execution, line, walk, kHitCycles, 1);
  } else {
    set_costs(execution, line, walk, kHitCycles, overlap_of(line, walk, evidence.interval));
  }
  return execution;
}

// Some processors may prefetch even these steps, so hits are believed only of a column that could
// be cached.
void discount_cached_columns(std::span<Execution> executions) {
  constexpr std::uint64_t kMostCachedRows = 2048;
  constexpr std::ptrdiff_t kFewestBursts = 8;
  // The tick itself evicts up to a third of the lines, and twin runs give the other end.
  constexpr float kHitsIfCached = 0.7F;
  constexpr float kHitsIfNot = 0.35F;
  auto walks = executions | std::views::filter([](const Execution& each) {
                 return each.long_step != 0 && each.address != 0;
               });
  if (std::ranges::distance(walks) < kFewestBursts) {
    return;
  }
  const auto [lowest, highest] = std::ranges::minmax(walks, {}, &Execution::address);
  for (Execution& walk : walks) {
    if (walk.long_step % kLongestFollowedStep != 0 &&
        (highest.address - lowest.address) / walk.long_step <= kMostCachedRows) {
      const float cached =
          std::clamp((walk.cached_share - kHitsIfNot) / (kHitsIfCached - kHitsIfNot), 0.0F, 1.0F);
      // Bursts come evenly in time, so each keeps its weight.
      walk.hit_cycles += cached * walk.line_cycles;
      walk.line_cycles *= 1 - cached;
    }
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
  set_costs(execution, std::max(in_turn, alone), 0, locked_hit_cycles, 1);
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
    set_scan_costs(execution, 0, 0, false, 0);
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
