#include "wait/wait_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "memprof/abi/data_source.h"
#include "wait/contended_lines.h"
#include "wait/execution.h"
#include "wait/rehearsals.h"

namespace memprof::access {
namespace {

// Which of an instruction's executions a tick is judged by: those near it in address, and in time.
constexpr std::uint64_t line_of(std::uint64_t address) { return address - address % kLineOffsets; }

struct Surroundings {
  std::uint64_t line;
  std::uint64_t radius;
  std::size_t most;  // executions to take

  bool hold(const Execution& execution) const;
};

// A tick is judged by enough executions to hold a rare miss, and by few enough to be of one phase
// of the program and of one object.
constexpr std::size_t kMostNeighbours = 32;
constexpr std::uint64_t kEnoughExecutions = 256;
// One that is this many times as far off as the nearest is likely to be of another.
constexpr std::uint64_t kFarthestAddressOverNearest = 64;
constexpr std::uint64_t kNearBytes = 512;
constexpr std::uint64_t kFarthestTimeOverNearest = 8;
constexpr std::uint64_t kNearNs = 25'000'000;
// Whether other cores want a line changes from moment to moment, so a line that was seen this often
// is judged by that many of the nearest moments.
constexpr std::size_t kMomentsOfALine = 4;

std::uint64_t distance_between(std::uint64_t one, std::uint64_t other) {
  return std::max(one, other) - std::min(one, other);
}

bool Surroundings::hold(const Execution& execution) const {
  return distance_between(line_of(execution.address), line) <= radius;
}

// `lines` are those of the executions. They ascend, and are not empty. With no address, all are
// near.
Surroundings surroundings_of(std::uint64_t address, std::span<const std::uint64_t> lines) {
  if (address == 0) {
    return {0, UINT64_MAX, kMostNeighbours};
  }
  const std::uint64_t line = line_of(address);
  const auto [first, end] = std::ranges::equal_range(lines, line);
  if (static_cast<std::size_t>(end - first) >= kMomentsOfALine) {
    return {line, 0, kMomentsOfALine};
  }
  const std::uint64_t nearest = std::min(first != lines.begin() ? line - first[-1] : UINT64_MAX,
                                         first != lines.end() ? *first - line : UINT64_MAX);
  return {line,
          std::clamp(nearest, kNearBytes, UINT64_MAX / kFarthestAddressOverNearest) *
              kFarthestAddressOverNearest,
          kMostNeighbours};
}

// The stretch of `executions` nearest to `clock` that has enough in the surroundings. Those of one
// burst share a time, and are taken together.
std::span<const Execution> nearest_in_time(std::span<const Execution> executions,
                                           std::uint64_t clock, const Surroundings& around) {
  auto first = std::ranges::lower_bound(executions, clock, {}, &Execution::clock);
  auto end = first;
  std::size_t taken = 0;
  std::uint64_t count = 0;
  std::uint64_t nearest = 0;
  std::uint64_t reach = 0;
  while (first != executions.begin() || end != executions.end()) {
    const bool goes_up = first == executions.begin() ||
                         (end != executions.end() && end->clock - clock <= clock - first[-1].clock);
    const Execution& next = goes_up ? *end : first[-1];
    const std::uint64_t distance = distance_between(next.clock, clock);
    const bool has_enough = taken >= around.most ||
                            (count >= kEnoughExecutions && around.radius != 0) ||
                            distance / kFarthestTimeOverNearest > nearest;
    if (taken != 0 && distance != reach && has_enough) {
      break;
    }
    if (around.hold(next)) {
      nearest = taken++ == 0 ? std::max(distance, kNearNs) : nearest;
      count += next.count;
      reach = distance;
    }
    first -= goes_up ? 0 : 1;
    end += goes_up ? 1 : 0;
  }
  return {first, end};
}

// Without landings, a tick is put down to an access that starts at most this far before it.
constexpr std::uint64_t kLongestUsualAccessBytes = 10;

constexpr std::uint64_t kAccessOps = abi::kOpLoad | abi::kOpStore;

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
    return std::tie(each.clock, each.rank, each.address, each.data_src, each.count,
                    each.line_cycles);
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
  tick.has_borrowed_op = !keeps_op;
}

void set_cause(Access& tick, Cause cause) {
  tick.cause = cause;
  tick.amount = cause == Cause::kNone ? 0 : tick.cpu_ns;
}

template <typename Tally>
void add_each(std::vector<Tally>& sums, const std::vector<Tally>& more) {
  for (std::size_t index = 0; index < more.size(); ++index) {
    sums[index].add(more[index]);
  }
}

}  // namespace

WaitModel::WaitModel(EvidenceSet evidence, const std::optional<TimedMachine>& timed)
    : running_(evidence.take_running_threads()),
      unseen_(timed ? evidence.take_bursts() : UnseenAccesses::Bursts()),
      knows_levels_(evidence.has_levels()),
      bounds_timer_ticks_(evidence.has_much_from_timer()),
      has_landings_(evidence.has_landings()),
      is_timed_(timed.has_value()),
      is_settled_(unseen_.stretch_count() == 0) {
  EvidenceSet::Instructions found = evidence.take();
  if (timed) {
    spread_contention(found, running_, *timed);
  }
  for (auto& [key, known] : found) {
    if (known.own.empty()) {
      continue;
    }
    if (timed && !has_landings_) {
      discount_stray_l3_hits(known.own);
    }
    sort_by_clock(known.own);
    pool_rehearsals(known.own);
    hide_stores_behind_work(known.own);
    sort_by_clock(known.queued_behind);
    Instruction& instruction = instructions_[key];
    instruction.peak = find_peak(known);
    instruction.by_clock = std::move(known.own);
    instruction.queued_behind = std::move(known.queued_behind);
    for (const Execution& execution : instruction.by_clock) {
      instruction.lines.push_back(line_of(execution.address));
      instruction.wait_cycles += execution.wait_cycles();
      instruction.scans |= execution.scan.has_loop();
    }
    std::ranges::sort(instruction.lines);
  }
  // Where paths meet, a tick is most likely to have come by the one that waits longest.
  for (const auto& [key, instruction] : instructions_) {
    for (const std::uint64_t landing : found[key].landings) {
      const Instruction*& before = by_landing_[{key.pid, landing}];
      if (before == nullptr || before->wait_cycles < instruction.wait_cycles) {
        before = &instruction;
      }
    }
    unseen_.add_instruction(key.pid, instruction.by_clock);
    scan_loops_.add_instruction(key, instruction.by_clock);
  }
  unseen_.finish_instructions();
  scan_loops_.finish_instructions();
}

// A scan by less than a line waits only as it enters each line. Its other visits to the line show
// how many ticks a visit gets with no wait.
WaitModel::ScanPeak WaitModel::find_peak(const InstructionEvidence& evidence) {
  std::array<std::size_t, kLineOffsets> strides{};
  for (const Execution& execution : evidence.own) {
    // Stores wait wherever their queue fills, so their ticks have no peak.
    const bool has_peak = execution.scan.step < kLineOffsets &&
                          abi::DataSource::unpack(execution.data_src).op != abi::kOpStore;
    strides.at(has_peak ? execution.scan.step : 0) += execution.cause == Cause::kBandwidth ? 1 : 0;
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
  const float excess = std::max(static_cast<float>(most) - usual, 0.0F);
  // After a brief wait the loop catches up, with work that it did meanwhile. So the smaller the
  // peak, the less of it is lost time. Twin runs follow the root of its share.
  const float lost = std::sqrt(excess / static_cast<float>(most + others));
  return {static_cast<std::uint8_t>(start), static_cast<std::uint8_t>(width),
          lost * excess / static_cast<float>(most)};
}

// The recorder moves a tick back to the access before it where it can be sure of that. Elsewhere,
// as in JIT code or at a jump target, the tick is still at the instruction that was to run next.
const WaitModel::Instruction* WaitModel::instruction_of(const Access& tick) const {
  if (abi::DataSource::unpack(tick.data_src).op == abi::kOpNone) {
    return nullptr;
  }
  const CodeKey key{tick.pid, tick.ip};
  if ((tick.data_src & kAccessOps) != 0) {
    const auto found = instructions_.find(key);
    return found != instructions_.end() ? &found->second : nullptr;
  }
  if (has_landings_) {
    const auto found = by_landing_.find(key);
    return found != by_landing_.end() ? found->second : nullptr;
  }
  const auto after = instructions_.lower_bound(key);
  if (!knows_levels_ || after == instructions_.begin()) {
    return nullptr;
  }
  const auto& [before, instruction] = *std::prev(after);
  return before.pid == tick.pid && tick.ip - before.ip <= kLongestUsualAccessBytes ? &instruction
                                                                                   : nullptr;
}

bool WaitModel::lacks_rival(const Access& tick, const Execution& execution) const {
  return execution.rivals != 0 && !running_.has_rival(tick.clock, tick.tid, execution.rivals);
}

Cause WaitModel::draw_cause(const Instruction& instruction, const Execution& execution,
                            const Access& tick, Draws& draws) {
  const ScanPeak& peak = instruction.peak;
  if (execution.cause == Cause::kBandwidth && peak.width != 0 && tick.addr != 0) {
    const bool is_in_peak = (tick.addr - peak.start) % kLineOffsets < peak.width;
    return is_in_peak && draws.below(1) < peak.wait_share ? Cause::kBandwidth : Cause::kNone;
  }
  return execution.cause_at(draws.below(execution.cycles()));
}

// Stores leave the core in order. Behind one that misses they queue, and the tick falls on
// whichever finds the queue full. `own` are the executions that the tick was judged by.
const Execution* WaitModel::draw_queued_store(const Instruction& instruction,
                                              std::span<const Execution> own, Draws& draws) {
  const std::vector<Execution>& stores = instruction.queued_behind;
  const auto first = std::ranges::lower_bound(stores, own.front().clock, {}, &Execution::clock);
  const auto end = std::ranges::upper_bound(stores, own.back().clock, {}, &Execution::clock);
  if (first == end) {
    return nullptr;
  }
  float hit_cycles = 0;
  for (const Execution& execution : own) {
    hit_cycles += execution.hit_cycles;
  }
  return draws.among(
      {first, end}, [](const Execution& store) { return store.wait_cycles(); }, hit_cycles);
}

// It takes a cause and a level from another instruction's miss, but stays at its own place.
void WaitModel::judge_unseen(Access& tick, Draws& draws) const {
  const std::span misses = unseen_.rare_misses_near(tick);
  if (misses.empty() || draws.below(1) >= unseen_.wait_share(tick)) {
    return;
  }
  if (const Execution* const miss = draws.among(misses, std::mem_fn(&Execution::wait_cycles))) {
    set_cause(tick, miss->cause_at(draws.below(miss->wait_cycles())));
    auto source = abi::DataSource::unpack(miss->data_src);
    source.op = abi::DataSource::unpack(tick.data_src).op;
    source.lock = abi::DataSource::unpack(tick.data_src).lock;
    tick.data_src = source.pack();
    tick.has_borrowed_source = true;
  }
}

std::optional<ScanLoops::Sighting> WaitModel::scan_loop_of(const Access& tick,
                                                           const Instruction* instruction,
                                                           const Execution* drawn) const {
  const bool waits_for_other = tick.cause != Cause::kNone && tick.cause != Cause::kBandwidth &&
                               (drawn == nullptr || !drawn->scan.was_rehearsed());
  if (tick.is_from_timer || waits_for_other) {
    return std::nullopt;
  }
  // What a scan's own tick drew tells the phase better than its time, being near in address too.
  return scan_loops_.find({tick.pid, tick.ip},
                          drawn != nullptr && instruction->scans ? drawn->clock : tick.clock);
}

void WaitModel::tally(Access tick, Tallies& tallies) const {
  if (tick.is_from_timer) {
    return;
  }
  Draws draws(tick);
  const Instruction* const instruction = instruction_of(tick);
  const Execution* const drawn = judge_alone(tick, instruction, draws);
  unseen_.tally(tick, instruction != nullptr ? instruction->by_clock : std::span<const Execution>(),
                tallies.stretches);
  if (const auto sighting = scan_loop_of(tick, instruction, drawn)) {
    tallies.loops[sighting->tally].add({1, tick.cause != Cause::kNone ? 1U : 0U});
  }
}

void WaitModel::settle(std::span<Tallies> tallies) {
  Tallies& all = tallies.front();
  for (const Tallies& more : tallies.subspan(1)) {
    add_each(all.stretches, more.stretches);
    add_each(all.loops, more.loops);
  }
  unseen_.settle(all.stretches);
  scan_loops_.settle(all.loops);
  is_settled_ = true;
}

void WaitModel::judge(Access& tick) const {
  Draws draws(tick);
  const Instruction* const instruction = instruction_of(tick);
  const Execution* const drawn = judge_alone(tick, instruction, draws);
  const auto sighting = scan_loop_of(tick, instruction, drawn);
  if (!sighting) {
    return;
  }
  const bool is_stalled = tick.cause != Cause::kNone;
  if (!scan_loops_.waits(*sighting, is_stalled, draws)) {
    set_cause(tick, Cause::kNone);
  } else if (!is_stalled) {
    const Execution* const scan =
        drawn != nullptr && drawn->scan.has_loop()
            ? drawn
            : draws.among(sighting->scans, std::mem_fn(&Execution::cycles));
    const bool is_miss = scan != nullptr && scan->wait_cycles() > 0;
    set_cause(tick, is_miss ? scan->cause_at(draws.below(scan->wait_cycles())) : Cause::kBandwidth);
    if (scan != nullptr) {
      if (tick.ip != scan->ip) {
        borrow_address(tick, *scan);
      }
      borrow_source(tick, *scan);
    }
  }
}

// By its own instruction's executions. It gives the one that it drew, if that stands.
const Execution* WaitModel::judge_alone(Access& tick, const Instruction* instruction,
                                        Draws& draws) const {
  const auto source = abi::DataSource::unpack(tick.data_src);
  if ((source.dtlb & abi::kTlbFault) != 0) {
    set_cause(tick, Cause::kPageFault);
    return nullptr;
  }
  if (source.op == abi::kOpNone) {
    return nullptr;
  }
  const bool is_resolved = (source.op & kAccessOps) != 0;
  const bool knows_levels = knows_levels_ && !tick.is_from_timer;
  if (!knows_levels && is_bound()) {
    set_cause(tick, Cause::kUnknown);
  } else if (!knows_levels) {
    tick.is_unjudged = true;
  }
  if (instruction == nullptr) {
    // Hardware samples every instruction that misses, in proportion. Bursts reach only some.
    if (knows_levels && is_timed_) {
      judge_unseen(tick, draws);
      tick.is_unjudged = is_resolved || tick.cause != Cause::kNone;
    }
    return nullptr;
  }
  const Surroundings around = surroundings_of(tick.addr, instruction->lines);
  const std::span near = nearest_in_time(instruction->by_clock, tick.clock, around);
  const Execution* const drawn = draws.among(
      near, [&](const Execution& each) { return around.hold(each) ? each.cycles() : 0; });
  if (drawn == nullptr) {
    return nullptr;
  }
  const Execution& execution = *drawn;
  const bool has_level = knows_levels && !lacks_rival(tick, execution);
  if (has_level) {
    set_cause(tick, draw_cause(*instruction, execution, tick, draws));
  }
  if (knows_levels && tick.cause == Cause::kNone) {
    if (const Execution* const store = draw_queued_store(*instruction, near, draws);
        store != nullptr && !lacks_rival(tick, *store)) {
      set_cause(tick, store->line_cycles > 0 ? store->cause : Cause::kTlb);
      borrow_address(tick, *store);
      borrow_source(tick, *store);
      return nullptr;
    }
  }
  if (is_resolved || tick.cause != Cause::kNone) {
    if (tick.addr == 0) {
      borrow_address(tick, execution);
    }
    if (has_level) {
      borrow_source(tick, execution);
    }
  }
  return drawn;
}

}  // namespace memprof::access
