#include "wait_model.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "memprof/abi/data_source.h"
#include "memprof/base/memo.h"

namespace memprof::access {
namespace {

// A tick is judged by enough executions to hold a rare miss, and by few enough to be of one phase
// of the program, or of one object.
constexpr std::size_t kMostNeighbours = 32;
constexpr std::uint64_t kEnoughExecutions = 256;
// An address this many times as far off as the nearest is likely to be in another object.
constexpr std::uint64_t kFarthestOverNearest = 16;
constexpr std::uint64_t kNearBytes = 1024;
// Whether other cores want a line changes from moment to moment, so a line that was seen this often
// is judged by that many of the nearest moments.
constexpr std::size_t kMomentsOfALine = 4;
// Without landings, a tick is put down to an access that starts at most this far before it.
constexpr std::uint64_t kLongestUsualAccessBytes = 10;

constexpr std::uint64_t kAccessOps = abi::kOpLoad | abi::kOpStore;

std::uint64_t line_of(std::uint64_t address) { return address - address % kLineOffsets; }

struct Window {
  std::size_t first;
  std::size_t end;
};

// Grows a window over `size` ascending positions, nearest to `target` first, while
// `wants(index, distance)` is true. It holds at least one.
template <typename PositionOf, typename Wants>
Window nearest(std::size_t size, std::uint64_t target, PositionOf position_of, Wants wants) {
  const auto indices = std::views::iota(std::size_t{0}, size);
  const auto start = static_cast<std::size_t>(
      std::ranges::lower_bound(indices, target, {}, position_of) - indices.begin());
  Window window{start, start};
  while (window.first > 0 || window.end < size) {
    const std::uint64_t below =
        window.first > 0 ? target - position_of(window.first - 1) : UINT64_MAX;
    const bool goes_up = window.end < size && position_of(window.end) - target <= below;
    const std::size_t next = goes_up ? window.end : window.first - 1;
    if (!wants(next, goes_up ? position_of(next) - target : below) && window.first != window.end) {
      break;
    }
    window = {std::min(window.first, next), std::max(window.end, next + 1)};
  }
  return window;
}

// The executions of one burst share a time, and only all of them together are in proportion.
Window nearest_in_time(std::span<const Execution> executions, std::uint64_t clock) {
  std::size_t taken = 0;
  std::uint64_t count = 0;
  std::uint64_t reach = 0;
  return nearest(
      executions.size(), clock, [&](std::size_t index) { return executions[index].clock; },
      [&](std::size_t index, std::uint64_t distance) {
        const bool has_enough = taken++ >= kMostNeighbours || count >= kEnoughExecutions;
        count += executions[index].count;
        return std::exchange(reach, distance) == distance || !has_enough;
      });
}

// Timed loads that were picked at random are not screened for what the tick itself evicted, which
// can be a third of L2. So L3 is believed only where it is the rule.
void discount_stray_l3_hits(std::vector<Execution>& executions) {
  const auto misses = static_cast<std::size_t>(
      std::ranges::count_if(executions, [](const auto& each) { return each.line_cycles > 0; }));
  for (Execution& execution : executions) {
    if (execution.cause == Cause::kL3 && 2 * misses <= executions.size()) {
      execution.line_cycles = 0;
    }
  }
}

void sort_by_clock(std::vector<Execution>& executions) {
  std::ranges::sort(executions, {}, [](const Execution& each) {
    return std::tie(each.clock, each.rank, each.data_src, each.count, each.line_cycles);
  });
}

void borrow_address(Access& tick, const Execution& from) {
  if (from.address != 0) {
    tick.addr = from.address;
    tick.data_clock = from.clock;
    tick.origin = from.is_next_of_chase ? AddressOrigin::kSameObject : AddressOrigin::kBorrowed;
  }
}

// It keeps its own direction, if it knows it.
void borrow_source(Access& tick, const Execution& from) {
  const bool keeps_op = (tick.data_src & kAccessOps) != 0 && tick.ip == from.ip;
  tick.data_src =
      (from.data_src & ~abi::kOpBits) | ((keeps_op ? tick.data_src : from.data_src) & abi::kOpBits);
  tick.ip = from.ip;
  tick.has_borrowed_source = true;
}

void set_cause(Access& tick, Cause cause) {
  tick.cause = cause;
  tick.amount = cause == Cause::kNone ? 0 : tick.cpu_ns;
}

}  // namespace

// Numbers that are random, and the same for a tick each time.
class WaitModel::Draws {
 public:
  explicit Draws(const Access& tick) : state_(tick.clock ^ std::uint64_t{tick.tid} << 40) {}

  // From zero up to `limit`.
  float below(float limit) {
    for (int round = 0; round < 2; ++round) {
      state_ = mix(state_ + 1);
      state_ ^= state_ >> 31;
    }
    constexpr unsigned kBits = 24;
    return limit * static_cast<float>(state_ >> (64 - kBits)) / (1U << kBits);
  }

  // An index of the window, which is not empty, by its weight.
  template <typename WeightOf>
  std::size_t among(Window window, WeightOf weight_of) {
    float total = 0;
    for (std::size_t index = window.first; index < window.end; ++index) {
      total += weight_of(index);
    }
    float rest = below(total);
    std::size_t index = window.first;
    for (; index + 1 < window.end && rest >= weight_of(index); ++index) {
      rest -= weight_of(index);
    }
    return index;
  }

 private:
  std::uint64_t state_;
};

WaitModel::WaitModel(EvidenceSet evidence, bool is_timed)
    : knows_levels_(evidence.has_levels()),
      has_landings_(evidence.has_landings()),
      is_timed_(is_timed) {
  EvidenceSet::Instructions found = evidence.take();
  for (auto& [key, known] : found) {
    if (known.own.empty()) {
      continue;
    }
    if (is_timed && !has_landings_) {
      discount_stray_l3_hits(known.own);
    }
    sort_by_clock(known.own);
    sort_by_clock(known.queued_behind);
    Instruction& instruction = instructions_[key];
    instruction.peak = find_peak(known);
    instruction.by_clock = std::move(known.own);
    instruction.queued_behind = std::move(known.queued_behind);
    instruction.by_address.resize(instruction.by_clock.size());
    std::iota(instruction.by_address.begin(), instruction.by_address.end(), 0);
    std::ranges::stable_sort(instruction.by_address, {}, [&](std::uint32_t index) {
      return line_of(instruction.by_clock[index].address);
    });
    for (const Execution& execution : instruction.by_clock) {
      instruction.wait_cycles += execution.wait_cycles();
    }
  }
  // Where paths meet, a tick is most likely to have come by the one that waits longest.
  for (const auto& [key, instruction] : instructions_) {
    for (const std::uint64_t landing : found[key].landings) {
      const Instruction*& before = by_landing_[{key.pid, landing}];
      if (before == nullptr || before->wait_cycles < instruction.wait_cycles) {
        before = &instruction;
      }
    }
  }
}

// A scan by less than a line waits only as it enters each line. Its other visits to the line show
// how many ticks a visit gets with no wait.
WaitModel::ScanPeak WaitModel::find_peak(const InstructionEvidence& evidence) {
  std::array<std::size_t, kLineOffsets> strides{};
  for (const Execution& execution : evidence.own) {
    strides.at(static_cast<std::size_t>(execution.stride)) +=
        execution.cause == Cause::kBandwidth ? 1 : 0;
  }
  const auto width = static_cast<std::size_t>(std::ranges::max_element(strides) - strides.begin());
  const std::vector<std::uint32_t>& ticks = evidence.ticks_by_offset;
  if (width == 0 || ticks.empty()) {
    return {};
  }
  std::size_t start = 0;
  std::uint64_t most = 0;
  for (std::size_t first = 0; first < kLineOffsets; ++first) {
    std::uint64_t within = 0;
    for (std::size_t offset = first; offset < first + width; ++offset) {
      within += ticks[offset % kLineOffsets];
    }
    if (within > most) {
      most = within;
      start = first;
    }
  }
  const std::uint64_t others = std::accumulate(ticks.begin(), ticks.end(), std::uint64_t{0}) - most;
  const float usual = static_cast<float>(others * width) / static_cast<float>(kLineOffsets - width);
  return {static_cast<std::uint8_t>(start), static_cast<std::uint8_t>(width),
          1 - usual / static_cast<float>(most)};
}

// The recorder moves a tick back to the access before it where it can be sure of that. Elsewhere,
// as in JIT code or at a jump target, the tick is still at the instruction that was to run next.
const WaitModel::Instruction* WaitModel::instruction_of(const Access& tick,
                                                        bool is_resolved) const {
  const CodeKey key{tick.pid, tick.ip};
  if (is_resolved) {
    const auto found = instructions_.find(key);
    return found != instructions_.end() ? &found->second : nullptr;
  }
  if (has_landings_) {
    const auto found = by_landing_.find(key);
    return found != by_landing_.end() ? found->second : nullptr;
  }
  auto before = instructions_.lower_bound(key);
  if (!knows_levels_ || before == instructions_.begin() || (--before)->first.pid != tick.pid) {
    return nullptr;
  }
  return tick.ip - before->first.ip <= kLongestUsualAccessBytes ? &before->second : nullptr;
}

const Execution& WaitModel::draw_execution(const Instruction& instruction, const Access& tick,
                                           Draws& draws) {
  const std::vector<Execution>& executions = instruction.by_clock;
  if (tick.addr == 0) {
    return executions[draws.among(nearest_in_time(executions, tick.clock),
                                  [&](std::size_t index) { return executions[index].cycles(); })];
  }
  const auto at = [&](std::size_t index) -> const Execution& {
    return executions[instruction.by_address[index]];
  };
  const auto line_at = [&](std::size_t index) { return line_of(at(index).address); };
  std::size_t taken = 0;
  const auto same_line = std::ranges::equal_range(instruction.by_address, line_of(tick.addr), {},
      [&](std::uint32_t index) { return line_of(executions[index].address); });
  Window window{};
  if (same_line.size() >= kMomentsOfALine) {
    const auto first = static_cast<std::size_t>(same_line.begin() - instruction.by_address.begin());
    window = nearest(
        same_line.size(), tick.clock, [&](std::size_t index) { return at(first + index).clock; },
        [&](std::size_t /*index*/, std::uint64_t /*distance*/) { return taken++ < kMomentsOfALine; });
    window = {first + window.first, first + window.end};
  } else {
    std::uint64_t least = 0;
    window = nearest(executions.size(), line_of(tick.addr), line_at,
                     [&](std::size_t /*index*/, std::uint64_t distance) {
                       least = taken == 0 ? std::max(distance, kNearBytes) : least;
                       return taken++ < kMostNeighbours && distance / kFarthestOverNearest <= least;
                     });
  }
  return at(draws.among(window, [&](std::size_t index) { return at(index).cycles(); }));
}

Cause WaitModel::draw_cause(const Instruction& instruction, const Execution& execution,
                            const Access& tick, Draws& draws) {
  const ScanPeak& peak = instruction.peak;
  if (execution.cause == Cause::kBandwidth && peak.width != 0 && tick.addr != 0) {
    const bool is_in_peak = (tick.addr - peak.start) % kLineOffsets < peak.width;
    return is_in_peak && draws.below(1) < peak.wait_share ? Cause::kBandwidth : Cause::kNone;
  }
  const float cycle = draws.below(execution.cycles());
  if (cycle < execution.line_cycles) {
    return execution.cause;
  }
  return cycle < execution.wait_cycles() ? Cause::kTlb : Cause::kNone;
}

// Stores leave the core in order. Behind one that misses they queue, and the tick falls on
// whichever finds the queue full.
const Execution* WaitModel::draw_queued_store(const Instruction& instruction, const Access& tick,
                                              Draws& draws) {
  const std::vector<Execution>& stores = instruction.queued_behind;
  if (stores.empty()) {
    return nullptr;
  }
  const Window own = nearest_in_time(instruction.by_clock, tick.clock);
  float hit_cycles = 0;
  for (std::size_t index = own.first; index < own.end; ++index) {
    hit_cycles += instruction.by_clock[index].hit_cycles;
  }
  const auto first = std::ranges::lower_bound(stores, instruction.by_clock[own.first].clock, {},
                                              &Execution::clock);
  const auto end = std::ranges::upper_bound(stores, instruction.by_clock[own.end - 1].clock, {},
                                            &Execution::clock);
  // One more than the stores, for the chance that it was not waiting.
  const std::span<const Execution> near(first, end);
  const std::size_t drawn = draws.among({0, near.size() + 1}, [&](std::size_t index) {
    return index < near.size() ? near[index].wait_cycles() : hit_cycles;
  });
  return drawn < near.size() ? &near[drawn] : nullptr;
}

void WaitModel::judge(Access& tick) const {
  const auto source = abi::DataSource::unpack(tick.data_src);
  if ((source.dtlb & abi::kTlbFault) != 0) {
    set_cause(tick, Cause::kPageFault);
    return;
  }
  if (source.op == abi::kOpNone) {
    return;
  }
  const bool is_resolved = (source.op & kAccessOps) != 0;
  const Instruction* const instruction = instruction_of(tick, is_resolved);
  if (!knows_levels_) {
    set_cause(tick, Cause::kUnknown);
  }
  if (instruction == nullptr) {
    // Hardware samples every instruction that misses, in proportion. Bursts reach only some.
    tick.is_unjudged = knows_levels_ && is_timed_ && is_resolved;
    return;
  }
  Draws draws(tick);
  const Execution& execution = draw_execution(*instruction, tick, draws);
  if (knows_levels_) {
    set_cause(tick, draw_cause(*instruction, execution, tick, draws));
  }
  if (tick.cause == Cause::kNone) {
    if (const Execution* const store = draw_queued_store(*instruction, tick, draws)) {
      set_cause(tick, store->line_cycles > 0 ? store->cause : Cause::kTlb);
      borrow_address(tick, *store);
      borrow_source(tick, *store);
      return;
    }
  }
  if (is_resolved || tick.cause != Cause::kNone) {
    if (tick.addr == 0) {
      borrow_address(tick, execution);
    }
    if (knows_levels_) {
      borrow_source(tick, execution);
    }
  }
}

}  // namespace memprof::access
