#include "wait/replays.h"

#include <algorithm>
#include <map>
#include <vector>

namespace memprof::access {
namespace {

constexpr std::size_t kPooledOnEachSide = 4;
// Replays that differ by more than this are of other data.
constexpr float kMostPooledRatio = 4;

struct Replay {
  std::uint64_t clock;
  Scan scan;
};

Scan pooled(std::span<const Replay> replays, std::size_t index) {
  const Scan& own = replays[index].scan;
  const std::size_t first = index - std::min(index, kPooledOnEachSide);
  const std::size_t end = std::min(index + kPooledOnEachSide + 1, replays.size());
  float lines = 0;
  float hits = 0;
  float count = 0;
  for (const auto& [clock, other] : replays.subspan(first, end - first)) {
    const auto [faster, slower] = std::minmax(own.replayed_line_cycles, other.replayed_line_cycles);
    if (slower <= kMostPooledRatio * faster) {
      lines += other.replayed_line_cycles;
      hits += other.replayed_hit_cycles;
      ++count;
    }
  }
  Scan mean = own;
  mean.replayed_line_cycles = lines / count;
  mean.replayed_hit_cycles = hits / count;
  return mean;
}

}  // namespace

void pool_replays(std::span<Execution> executions) {
  std::map<std::uint32_t, std::vector<Replay>> by_step;
  for (const Execution& execution : executions) {
    if (execution.scan.was_replayed()) {
      std::vector<Replay>& replays = by_step[execution.scan.step];
      if (replays.empty() || replays.back().clock != execution.clock) {
        replays.push_back({execution.clock, execution.scan});
      }
    }
  }
  for (Execution& execution : executions) {
    if (const auto found = by_step.find(execution.scan.step); found != by_step.end()) {
      const std::vector<Replay>& replays = found->second;
      const auto next = std::ranges::lower_bound(replays.begin(), replays.end() - 1,
                                                 execution.clock, {}, &Replay::clock);
      execution.scan = pooled(replays, static_cast<std::size_t>(next - replays.begin()));
      if (execution.cause == Cause::kBandwidth) {
        set_scan_costs(execution);
      }
    }
  }
}

}  // namespace memprof::access
