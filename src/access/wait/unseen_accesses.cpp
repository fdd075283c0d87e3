#include "wait/unseen_accesses.h"

#include <algorithm>
#include <utility>

#include "memprof/base/ratio.h"

namespace memprof::access {
namespace {

// Enough for a steady estimate. By default that is under a second of CPU time, so few phases mix.
constexpr std::size_t kBurstsInStretch = 64;
constexpr std::size_t kNearBurstsEachWay = 4;
constexpr std::uint64_t kFarthestFromMiss = 4 << 20;

}  // namespace

void StretchTally::add(const StretchTally& other) {
  ticks += other.ticks;
  unseen_ns += other.unseen_ns;
  rare_ns += other.rare_ns;
  rare_wait_ns += other.rare_wait_ns;
  own_wait_ns += other.own_wait_ns;
  other_wait_ns += other.other_wait_ns;
}

// The first that is no earlier, or else the last.
std::size_t UnseenAccesses::Process::burst_at(std::uint64_t clock) const {
  return static_cast<std::size_t>(
      std::ranges::lower_bound(bursts.begin(), bursts.end() - 1, clock, {}, &NotedBurst::clock) -
      bursts.begin());
}

std::size_t UnseenAccesses::Process::stretch_at(std::uint64_t clock) const {
  return first_stretch + burst_at(clock) * stretch_count / bursts.size();
}

UnseenAccesses::UnseenAccesses(Bursts bursts) {
  for (auto& [pid, its_bursts] : bursts) {
    Process& process = processes_[pid];
    process.bursts = std::move(its_bursts);
    std::ranges::stable_sort(process.bursts, {}, &NotedBurst::clock);
    process.first_stretch = stretches_.size();
    process.stretch_count = std::max<std::size_t>(process.bursts.size() / kBurstsInStretch, 1);
    stretches_.resize(stretches_.size() + process.stretch_count);
    for (const NotedBurst& burst : process.bursts) {
      Stretch& stretch = stretches_[process.stretch_at(burst.clock)];
      ++stretch.bursts;
      stretch.wait_cycles += burst.wait_cycles;
    }
  }
}

void UnseenAccesses::add_instruction(std::uint32_t pid, std::span<const Execution> executions) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) {
    return;
  }
  Process& process = found->second;
  for (const Execution& execution : executions) {
    if (execution.wait_cycles() > 0 && is_like_others(execution.cause)) {
      process.missed_addresses.push_back(execution.address);
      if (is_rare(executions)) {
        process.rare_misses.push_back(execution);
        stretches_[process.stretch_at(execution.clock)].rare_wait_cycles += execution.wait_cycles();
      }
    }
  }
}

void UnseenAccesses::finish_instructions() {
  for (auto& [pid, process] : processes_) {
    std::ranges::stable_sort(process.rare_misses, {}, &Execution::clock);
    std::ranges::sort(process.missed_addresses);
  }
}

std::span<const Execution> UnseenAccesses::rare_misses_near(const Access& tick) const {
  const auto found = processes_.find(tick.pid);
  if (found == processes_.end()) {
    return {};
  }
  const Process& process = found->second;
  if (tick.addr != 0) {
    const std::uint64_t lowest = tick.addr - std::min(tick.addr, kFarthestFromMiss);
    const auto missed = std::ranges::lower_bound(process.missed_addresses, lowest);
    if (missed == process.missed_addresses.end() || *missed - lowest > 2 * kFarthestFromMiss) {
      return {};
    }
  }
  const std::size_t next = process.burst_at(tick.clock);
  const NotedBurst& first = process.bursts[next - std::min(next, kNearBurstsEachWay)];
  const NotedBurst& last =
      process.bursts[std::min(next + kNearBurstsEachWay, process.bursts.size()) - 1];
  return {std::ranges::lower_bound(process.rare_misses, first.clock, {}, &Execution::clock),
          std::ranges::upper_bound(process.rare_misses, last.clock, {}, &Execution::clock)};
}

void UnseenAccesses::tally(const Access& judged, std::span<const Execution> executions,
                           std::span<StretchTally> tallies) const {
  const auto found = processes_.find(judged.pid);
  if (found == processes_.end()) {
    return;
  }
  StretchTally& tally = tallies[found->second.stretch_at(judged.clock)];
  ++tally.ticks;
  if (!judged.is_on_access() || judged.cause == Cause::kPageFault) {
    return;
  }
  if (executions.empty()) {
    tally.unseen_ns += rare_misses_near(judged).empty() ? 0 : judged.cpu_ns;
    return;
  }
  const std::uint64_t wait_ns = is_like_others(judged.cause) ? judged.amount : 0;
  if (is_rare(executions)) {
    tally.rare_ns += judged.cpu_ns;
    tally.rare_wait_ns += wait_ns;
  }
  const bool is_own = is_rare(executions) && executions.front().clock == judged.clock;
  (is_own ? tally.own_wait_ns : tally.other_wait_ns) += wait_ns;
}

void UnseenAccesses::settle(std::span<const StretchTally> tallies) {
  for (std::size_t index = 0; index < stretches_.size(); ++index) {
    const StretchTally& tally = tallies[index];
    Stretch& stretch = stretches_[index];
    const auto own_wait = static_cast<double>(tally.own_wait_ns);
    // In a loop, a tick's own burst sees its access. Ticks that had no burst wait as much.
    const double in_loops = own_wait * (ratio_of(tally.ticks, stretch.bursts) - 1);
    // Anywhere, unseen accesses have the share of the wait that rare ones have in the bursts.
    const double common_cycles = stretch.wait_cycles - stretch.rare_wait_cycles;
    const double anywhere = static_cast<double>(tally.other_wait_ns) * stretch.rare_wait_cycles /
                                std::max(common_cycles, 1.0) -
                            own_wait;
    const double share = std::max({in_loops, anywhere, 0.0}) /
                         static_cast<double>(std::max<std::uint64_t>(tally.unseen_ns, 1));
    // A miss gets an access noted, so the unseen ones wait no more often than the rare ones.
    stretch.wait_share =
        static_cast<float>(std::min(share, ratio_of(tally.rare_wait_ns, tally.rare_ns)));
  }
}

float UnseenAccesses::wait_share(const Access& tick) const {
  return stretches_[processes_.at(tick.pid).stretch_at(tick.clock)].wait_share;
}

}  // namespace memprof::access
