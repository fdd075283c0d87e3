#include "wait/rehearsals.h"

#include <algorithm>
#include <map>
#include <vector>

namespace memprof::access {
namespace {

constexpr std::size_t kPooledOnEachSide = 4;
// Rehearsals that differ by more than this are of other data.
constexpr float kMostPooledRatio = 4;

struct Rehearsal {
  std::uint64_t clock;
  Scan scan;
};

Scan pooled(std::span<const Rehearsal> rehearsals, std::size_t index) {
  const Scan& own = rehearsals[index].scan;
  const std::size_t first = index - std::min(index, kPooledOnEachSide);
  const std::size_t end = std::min(index + kPooledOnEachSide + 1, rehearsals.size());
  float lines = 0;
  float hits = 0;
  float count = 0;
  for (const auto& [clock, other] : rehearsals.subspan(first, end - first)) {
    const auto [faster, slower] =
        std::minmax(own.rehearsed_line_cycles, other.rehearsed_line_cycles);
    if (slower <= kMostPooledRatio * faster) {
      lines += other.rehearsed_line_cycles;
      hits += other.rehearsed_hit_cycles;
      ++count;
    }
  }
  Scan mean = own;
  mean.rehearsed_line_cycles = lines / count;
  mean.rehearsed_hit_cycles = hits / count;
  return mean;
}

}  // namespace

void pool_rehearsals(std::span<Execution> executions) {
  std::map<std::uint32_t, std::vector<Rehearsal>> by_step;
  for (const Execution& execution : executions) {
    if (execution.scan.was_rehearsed()) {
      std::vector<Rehearsal>& rehearsals = by_step[execution.scan.step];
      if (rehearsals.empty() || rehearsals.back().clock != execution.clock) {
        rehearsals.push_back({execution.clock, execution.scan});
      }
    }
  }
  for (Execution& execution : executions) {
    if (const auto found = by_step.find(execution.scan.step); found != by_step.end()) {
      const std::vector<Rehearsal>& rehearsals = found->second;
      const auto next = std::ranges::lower_bound(rehearsals.begin(), rehearsals.end() - 1,
                                                 execution.clock, {}, &Rehearsal::clock);
      execution.scan = pooled(rehearsals, static_cast<std::size_t>(next - rehearsals.begin()));
      if (execution.cause == Cause::kBandwidth) {
        set_scan_costs(execution);
      }
    }
  }
}

}  // namespace memprof::access
