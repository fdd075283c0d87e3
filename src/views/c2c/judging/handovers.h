#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "collecting/activity.h"
#include "collecting/line_sample.h"

namespace memprof::c2c {

// With fewer, chance could have made the pattern that a verdict rests on.
inline constexpr std::uint64_t kHandoversForVerdict = 8;

// A handover is a sample by one thread that follows one by another. This says which of them count.
struct HandoverRule {
  std::uint8_t needed_flags = kWrites;  // one side has one of them, if there are any
  // Also those between threads that a scheduler ran in turn on one CPU.
  bool allows_one_cpu = false;
  std::optional<std::uint32_t> byte;  // look only at the samples that cover it
};

// Most lines have a few members, which take a place in a table and no allocation.
class IdSet {
 public:
  void clear() {
    used_ = 0;
    others_.clear();
  }
  void add(std::uint64_t id);
  bool contains(std::uint64_t id) const;

 private:
  std::uint64_t used_ = 0;  // a bit for each place
  std::array<std::uint64_t, 64> places_{};
  std::set<std::uint64_t> others_;  // whose place was taken
};

struct Episodes {
  // Stretches in which handovers keep coming.
  std::vector<timeline::Range> cores;
  // The same, with what their threads did to their objects just before and after.
  std::vector<timeline::Range> whole;
};

// Counts the handovers between threads that used the line at about the same time, up to `enough`.
std::uint64_t count_handovers(LineSamples samples, const Activity& activity,
                              const HandoverRule& rule, std::uint64_t enough = UINT64_MAX);

// Finds when a line was contended. A worker uses one for all its lines, to reuse its memory.
class EpisodeFinder {
 public:
  // Gives the number of handovers. With fewer than two there are no episodes.
  std::uint64_t find(LineSamples samples, const Activity& activity, const HandoverRule& rule,
                     Episodes& episodes);

 private:
  bool is_by_contender(const LineSample& sample) const;
  timeline::Range widened(timeline::Range core, LineSamples samples, std::uint64_t reach) const;

  std::vector<timeline::Range> times_;  // of the handovers; those close together are joined
  IdSet givers_;                        // thread ids
  IdSet takers_;
  IdSet allocations_;
};

// Moves the samples at those times to the front, in order, and gives them. The rest follow.
std::span<LineSample> keep_during(std::span<LineSample> samples,
                                  std::span<const timeline::Range> times);

}  // namespace memprof::c2c
