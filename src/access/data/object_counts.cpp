#include "memprof/access/object_counts.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "memprof/timeline/overlay.h"

namespace memprof::access {
namespace {

struct LiveAmount {
  std::uint64_t bytes = 0;
  std::uint64_t objects = 0;
};

// Only each stack's own peak is known, and peaks add up only while they overlap.
LiveAmount most_at_once(std::span<const perfdata::HeapCounts* const> peaks) {
  std::vector<std::tuple<std::uint64_t, bool, const perfdata::HeapCounts*>> steps;
  for (const perfdata::HeapCounts* const peak : peaks) {
    steps.emplace_back(peak->from, true, peak);
    steps.emplace_back(std::max(peak->until, peak->from + 1), false, peak);
  }
  std::ranges::sort(steps);
  LiveAmount now;
  LiveAmount most;
  for (const auto& [time, begins, peak] : steps) {
    now.bytes += begins ? peak->live_bytes : -peak->live_bytes;
    now.objects += begins ? peak->live_objects : -peak->live_objects;
    most = begins && now.bytes > most.bytes ? now : most;
  }
  return most;
}

}  // namespace

std::optional<ObjectCounts> counts_of_stacks(std::span<const perfdata::HeapStack> all,
                                             std::span<const std::uint32_t> stacks) {
  ObjectCounts counts;
  timeline::Range sizes = timeline::Range::inverted();
  std::map<std::uint64_t, std::vector<const perfdata::HeapCounts*>> by_program;
  for (const std::uint32_t index : stacks) {
    if (index >= all.size() || !all[index].counts) {
      return std::nullopt;
    }
    const perfdata::HeapStack& stack = all[index];
    sizes.widen_to({stack.smallest_size, stack.largest_size});
    counts.allocations += stack.counts->allocations;
    counts.allocated_bytes += stack.counts->allocated_bytes;
    counts.is_exact &= stack.counts->is_exact != 0;
    by_program[stack.counts->program].push_back(&*stack.counts);
  }
  std::uint64_t most_possible_bytes = 0;
  for (const auto& [program, peaks] : by_program) {
    if (const LiveAmount most = most_at_once(peaks); most.bytes > counts.live_bytes) {
      counts.live_bytes = most.bytes;
      counts.live_objects = most.objects;
    }
    std::uint64_t sum = 0;
    for (const perfdata::HeapCounts* const peak : peaks) {
      sum += peak->live_bytes;
    }
    most_possible_bytes = std::max(most_possible_bytes, sum);
  }
  counts.is_exact &= counts.live_bytes == most_possible_bytes;
  counts.size = sizes.first == sizes.last ? sizes.last : 0;
  return counts.live_objects != 0 ? std::optional(counts) : std::nullopt;
}

}  // namespace memprof::access
