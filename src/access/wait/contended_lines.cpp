#include "wait/contended_lines.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

namespace memprof::access {
namespace {

// A line that another core wrote once is seen once.
constexpr std::size_t kLeastSightings = 3;
constexpr std::uint64_t kSightingLastsNs = 100'000'000;

using ProcessLine = std::pair<std::uint32_t, std::uint64_t>;

// For each line, one of each moment, in order.
std::map<ProcessLine, std::vector<Execution>> find_sightings(
    const EvidenceSet::Instructions& instructions) {
  std::map<ProcessLine, std::vector<Execution>> sightings;
  for (const auto& [key, known] : instructions) {
    for (const Execution& execution : known.own) {
      if (execution.cause == Cause::kOtherCore && execution.line_cycles > 0) {
        sightings[{key.pid, execution.address / kLineOffsets}].push_back(execution);
      }
    }
  }
  for (auto& [line, seen] : sightings) {
    std::ranges::sort(seen, {}, [](const Execution& each) {
      return std::tie(each.clock, each.ip, each.line_cycles, each.count, each.data_src);
    });
    seen.erase(std::ranges::unique(seen, {}, &Execution::clock).begin(), seen.end());
  }
  std::erase_if(sightings, [](const auto& line) { return line.second.size() < kLeastSightings; });
  return sightings;
}

const Execution* sighting_near(const std::vector<Execution>& seen, std::uint64_t clock) {
  const auto near = std::ranges::lower_bound(seen, clock - std::min(clock, kSightingLastsNs), {},
                                             &Execution::clock);
  return near != seen.end() && near->clock - std::min(near->clock, clock) <= kSightingLastsNs
             ? &*near
             : nullptr;
}

}  // namespace

void spread_contention(EvidenceSet::Instructions& instructions) {
  const auto sightings = find_sightings(instructions);
  for (auto& [key, known] : instructions) {
    for (Execution& execution : known.own) {
      const auto line = sightings.find({key.pid, execution.address / kLineOffsets});
      if (execution.cause != Cause::kNone || line == sightings.end()) {
        continue;
      }
      if (const Execution* const sighting = sighting_near(line->second, execution.clock)) {
        make_contended(execution, *sighting);
      }
    }
  }
}

}  // namespace memprof::access
