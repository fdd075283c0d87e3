#include "wait/contended_lines.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace memprof::access {
namespace {

// A line that another core wrote once is seen once.
constexpr std::size_t kLeastSightings = 3;
constexpr std::uint64_t kSightingLastsNs = 100'000'000;
constexpr std::size_t kBurstsThatClearAnAtomic = 24;
constexpr std::ptrdiff_t kLeastPercentInCompany = 85;
// On each side of a sighting, those that show which threads took part.
constexpr std::size_t kNeighbouringSightings = 32;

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

unsigned count_threads(std::span<const Execution> seen) {
  std::vector<std::uint32_t> threads(seen.size());
  std::ranges::transform(seen, threads.begin(), &Execution::tid);
  std::ranges::sort(threads);
  return static_cast<unsigned>(std::ranges::unique(threads).begin() - threads.begin());
}

std::vector<Contention> contention_of(std::span<const Execution> seen, unsigned cpus) {
  std::vector<Contention> moments;
  for (std::size_t index = 0; index < seen.size(); ++index) {
    const std::size_t first = index - std::min(index, kNeighbouringSightings);
    const std::size_t end = std::min(index + kNeighbouringSightings, seen.size());
    const unsigned threads = count_threads(seen.subspan(first, end - first));
    const Execution& sighting = seen[index];
    moments.push_back({.clock = sighting.clock,
                       .data_src = sighting.data_src,
                       .latency = sighting.cycles() / static_cast<float>(sighting.count),
                       .threads = std::max(cpus != 0 ? std::min(threads, cpus) : threads, 2U)});
  }
  return moments;
}

const Contention* contention_near(const std::vector<Contention>& moments, std::uint64_t clock) {
  const auto near = std::ranges::lower_bound(moments, clock - std::min(clock, kSightingLastsNs), {},
                                             &Contention::clock);
  return near != moments.end() && near->clock - std::min(near->clock, clock) <= kSightingLastsNs
             ? &*near
             : nullptr;
}

// A lone atomic is slow enough to get many ticks. If a line's sightings are all of other code, and
// it has been watched often, it belongs to another phase of the program.
bool is_never_contended(const std::vector<Execution>& executions) {
  return executions.size() >= kBurstsThatClearAnAtomic && is_locked(executions.front()) &&
         std::ranges::count(executions, Cause::kOtherCore, &Execution::cause) == 0;
}

struct ContendedLine {
  std::vector<Contention> moments;
  ThreadSet users = 0;
  ThreadSet rivals = 0;
};

// None if ticks do not show the other side: it may be another process, or have ticks at other
// times.
ThreadSet rivals_among(ThreadSet users, std::span<const Execution> seen,
                       const RunningThreads& running) {
  const auto in_company = std::ranges::count_if(
      seen, [&](const Execution& each) { return running.has_rival(each.clock, each.tid, users); });
  return in_company * 100 >= kLeastPercentInCompany * std::ssize(seen) ? users : 0;
}

std::map<ProcessLine, ContendedLine> find_lines(const EvidenceSet::Instructions& instructions,
                                                const RunningThreads& running, unsigned cpus) {
  const auto sightings = find_sightings(instructions);
  std::map<ProcessLine, ContendedLine> lines;
  for (const auto& [key, known] : instructions) {
    for (const Execution& execution : known.own) {
      if (const ProcessLine line{key.pid, execution.address / kLineOffsets};
          sightings.contains(line)) {
        lines[line].users |= set_of_thread(execution.tid);
      }
    }
  }
  for (auto& [place, line] : lines) {
    line.moments = contention_of(sightings.at(place), cpus);
    line.rivals = rivals_among(line.users, sightings.at(place), running);
  }
  return lines;
}

// A load's own time is its cost. That of an atomic depends on the others.
bool lacks_cost(const Execution& execution) {
  return execution.cause == Cause::kNone ||
         (execution.cause == Cause::kOtherCore && is_locked(execution));
}

void take_rivals(Execution& execution, const ContendedLine& line) {
  execution.rivals = execution.cause == Cause::kOtherCore ? line.rivals : 0;
}

}  // namespace

void spread_contention(EvidenceSet::Instructions& instructions, const RunningThreads& running,
                       const TimedMachine& machine) {
  const auto lines = find_lines(instructions, running, machine.cpus);
  const float locked_hit_cycles = machine.locked_hit_cycles != 0
                                      ? static_cast<float>(machine.locked_hit_cycles)
                                      : kUsualLockedHitCycles;
  const auto line_at = [&](std::uint32_t pid, const Execution& execution) -> const ContendedLine& {
    static const ContendedLine uncontended;
    const auto line = lines.find({pid, execution.address / kLineOffsets});
    return line != lines.end() ? line->second : uncontended;
  };
  for (auto& [key, known] : instructions) {
    if (is_never_contended(known.own)) {
      continue;
    }
    for (Execution& execution : known.own) {
      const ContendedLine& line = line_at(key.pid, execution);
      if (const Contention* const contention = contention_near(line.moments, execution.clock);
          contention != nullptr && lacks_cost(execution)) {
        make_contended(execution, *contention, locked_hit_cycles);
      }
      take_rivals(execution, line);
    }
    for (Execution& store : known.queued_behind) {
      take_rivals(store, line_at(key.pid, store));
    }
  }
}

}  // namespace memprof::access
