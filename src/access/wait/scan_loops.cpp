#include "wait/scan_loops.h"

#include <algorithm>
#include <ranges>

#include "memprof/base/ratio.h"

namespace memprof::access {
namespace {

// Work that needs a late line gets up to this many ticks for each on the load, while there are few.
constexpr float kTicksAfterStall = 1.2F;

}  // namespace

void ScanLoops::add_instruction(const CodeKey& key, std::span<const Execution> executions) {
  std::vector<Scan> scans;
  for (const Execution& execution : executions) {
    if (execution.scan.has_loop()) {
      scans.push_back(execution.scan);
    }
  }
  if (scans.empty()) {
    return;
  }
  // Now and then a burst goes round an outer loop too.
  const auto usual = scans.begin() + std::ssize(scans) / 2;
  std::ranges::nth_element(scans, usual, {}, [](const Scan& scan) {
    return std::pair(scan.code_before + scan.code_after, scan.code_before);
  });
  loops_.push_back({{key.pid, key.ip - usual->code_before},
                    key.ip + usual->code_after,
                    {executions.begin(), executions.end()}});
}

void ScanLoops::finish_instructions() {
  std::ranges::sort(loops_, {}, &Loop::first);
  std::vector<Loop> merged;
  for (Loop& loop : loops_) {
    if (merged.empty() || CodeKey{merged.back().first.pid, merged.back().last_ip} < loop.first) {
      merged.push_back(std::move(loop));
    } else {
      Loop& outer = merged.back();
      outer.last_ip = std::max(outer.last_ip, loop.last_ip);
      outer.executions.insert(outer.executions.end(), loop.executions.begin(),
                              loop.executions.end());
    }
  }
  loops_ = std::move(merged);
  for (Loop& loop : loops_) {
    // In a burst that saw a scan, the other entries are of its stray lines and of its hits.
    std::ranges::stable_sort(loop.executions, {}, [](const Execution& each) {
      return std::tuple(each.clock, !each.scan.has_loop(), each.ip);
    });
  }
}

std::optional<ScanLoops::Sighting> ScanLoops::find(const CodeKey& tick, std::uint64_t clock) const {
  const auto after = std::ranges::upper_bound(loops_, tick, {}, &Loop::first);
  if (after == loops_.begin() || CodeKey{after[-1].first.pid, after[-1].last_ip} < tick) {
    return std::nullopt;
  }
  const std::vector<Execution>& all = after[-1].executions;
  const auto next =
      std::ranges::lower_bound(all.begin(), all.end() - 1, clock, {}, &Execution::clock);
  const bool is_last_nearer =
      next != all.begin() && next->clock > clock && clock - next[-1].clock < next->clock - clock;
  const auto burst =
      std::ranges::equal_range(all, next[is_last_nearer ? -1 : 0].clock, {}, &Execution::clock);
  const auto end =
      std::ranges::find_if(burst, [](const Execution& each) { return !each.scan.has_loop(); });
  if (end == burst.begin()) {
    return std::nullopt;
  }
  Sighting sighting{.scans = {burst.begin(), end}};
  float lines = 0;
  for (const Execution& execution : sighting.scans) {
    const auto count = static_cast<float>(execution.count);
    lines += count;
    sighting.least_wait += count * execution.scan.least_wait();
    sighting.most_wait += count * execution.scan.most_wait();
    sighting.stores |= execution.scan.stores;
  }
  sighting.least_wait /= lines;
  sighting.most_wait /= lines;
  sighting.tally =
      static_cast<std::size_t>(after - loops_.begin() - 1) * kTalliesOfLoop +
      std::min(static_cast<std::size_t>(sighting.least_wait * kTalliesOfLoop), kTalliesOfLoop - 1);
  return sighting;
}

void ScanLoops::settle(std::span<const LoopTally> tallies) {
  for (const LoopTally& tally : tallies) {
    stalled_shares_.push_back(static_cast<float>(ratio_of(tally.stalled, tally.ticks)));
  }
}

bool ScanLoops::waits(const Sighting& sighting, bool is_stalled, Draws& draws) const {
  const float stalled = stalled_shares_[sighting.tally];
  if (is_stalled) {
    return draws.below(stalled) <= sighting.most_wait;
  }
  // A load that is late gets ticks, so with none of those the lines are in time. A store need not.
  const float credible = sighting.stores ? 1 : kTicksAfterStall * stalled;
  const float drawn = draws.below(1);
  return drawn < credible && stalled + drawn * (1 - stalled) < sighting.least_wait;
}

}  // namespace memprof::access
