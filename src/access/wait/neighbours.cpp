#include "wait/neighbours.h"

#include <algorithm>

namespace memprof::access {
namespace {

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

}  // namespace

bool Surroundings::hold(const Execution& execution) const {
  return distance_between(line_of(execution.address), line) <= radius;
}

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

}  // namespace memprof::access
