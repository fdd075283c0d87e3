#include "judging/handovers.h"

#include <algorithm>
#include <array>
#include <utility>

namespace memprof::c2c {
namespace {

using timeline::Range;

constexpr std::uint64_t kMillisecond = 1'000'000;
constexpr std::uint64_t kMostBurstsInBriefRun = 8;
// Longer than the turns that Linux's schedulers give.
constexpr std::uint64_t kLongestTurn = 25 * kMillisecond;
// A pause of this many mean gaps between handovers ends an episode.
constexpr std::uint64_t kGapsInPause = 10;
// More than a probe takes in one burst. It bounds the work on samples that all have one time.
constexpr std::size_t kSamplesCompared = 32;

// One thread's consecutive bursts on a line.
struct ThreadRun {
  const LineSample* first = nullptr;
  const LineSample* last_burst = nullptr;  // its first sample
  std::uint64_t bursts = 0;
  std::uint64_t snooped_samples = 0;
  std::uint8_t flags = 0;
  std::uint8_t first_flags = 0;
  std::uint8_t last_flags = 0;

  void add(const LineSample& sample) {
    if (bursts == 0 || sample.time != last_burst->time) {
      first = bursts++ == 0 ? &sample : first;
      last_burst = &sample;
      last_flags = 0;
    }
    snooped_samples += sample.has(kSnooped) ? 1U : 0U;
    flags |= sample.flags;
    last_flags |= sample.flags;
    first_flags = bursts == 1 ? flags : first_flags;
  }

  bool is_brief() const {
    return bursts <= kMostBurstsInBriefRun && last_burst->time - first->time <= kMillisecond;
  }
  // A thread that has the line to itself fetches it once. To do so again, it must have lost it.
  bool is_interleaved() const { return is_brief() || snooped_samples > 1; }
};

std::uint64_t allocation_of(const LineSample& sample) {
  return std::uint64_t{sample.mapping} << 32 | sample.allocation;
}

// The bytes of one sample have since been freed or unmapped, and given to the other's object.
bool is_reuse(const LineSample& before, const LineSample& after) {
  return before.mapping != after.mapping ||
         (before.allocation != after.allocation &&
          before.offset - before.bytes_before <= after.offset + after.bytes_after &&
          after.offset - after.bytes_before <= before.offset + before.bytes_after);
}

class HandoverFinder {
 public:
  HandoverFinder(LineSamples samples, const Activity& activity, const HandoverRule& rule)
      : samples_(samples), activity_(activity), rule_(rule) {}

  // Calls `visit(from, to)` for each, while it returns true.
  template <typename Visit>
  void for_each(Visit visit) const {
    // They take turns, since copying one that was just written byte by byte stalls the core.
    std::array<ThreadRun, 2> runs;
    ThreadRun* previous = &runs.front();
    ThreadRun* current = &runs.back();
    for (const LineSample& sample : samples_) {
      if (rule_.byte && !sample.covers(*rule_.byte)) {
        continue;
      }
      if (current->bursts != 0 && current->first->tid != sample.tid) {
        if (is_handover(*previous, *current) && !visit(*previous, *current)) {
          return;
        }
        std::swap(previous, current);
        *current = {};
      }
      current->add(sample);
    }
    if (is_handover(*previous, *current)) {
      visit(*previous, *current);
    }
  }

 private:
  bool is_handover(const ThreadRun& from, const ThreadRun& to) const {
    return from.bursts != 0 && has_needed_flag(from, to) &&
           (ran_at_once(from, to) || (rule_.allows_one_cpu && took_turns(from, to))) &&
           !changes_allocation(from, to);
  }

  bool has_needed_flag(const ThreadRun& from, const ThreadRun& to) const {
    return (((from.is_brief() ? from.flags : from.last_flags) |
             (to.is_brief() ? to.flags : to.first_flags)) &
            rule_.needed_flags) != 0 ||
           rule_.needed_flags == 0;
  }

  bool ran_at_once(const ThreadRun& from, const ThreadRun& to) const {
    if (!from.is_interleaved() && !to.is_interleaved()) {
      return false;
    }
    if (((from.flags | to.flags) & kSnooped) != 0) {
      return true;
    }
    const LineSample& before = *from.last_burst;
    const LineSample& after = *to.first;
    return (before.cpu != after.cpu || before.cpu == kNoCpu) && were_both_running(before, after);
  }

  bool were_both_running(const LineSample& before, const LineSample& after) const {
    return activity_.was_running(before.tid, after.time) ||
           activity_.was_running(after.tid, before.time);
  }

  // Where a turn has a single sample, the thread seems to run on through the other's.
  bool took_turns(const ThreadRun& from, const ThreadRun& to) const {
    const LineSample& before = *from.last_burst;
    const LineSample& after = *to.first;
    return before.cpu == after.cpu && after.cpu != kNoCpu &&
           before.time - from.first->time <= kLongestTurn &&
           activity_.runs_after(before.tid, after.time) &&
           (activity_.length_of_turn(before.tid, before.time) <= kLongestTurn ||
            were_both_running(before, after));
  }

  LineSamples burst_from(const LineSample* first) const {
    const LineSamples rest = samples_.subspan(static_cast<std::size_t>(first - samples_.data()));
    std::size_t size = 1;
    while (size < std::min(rest.size(), kSamplesCompared) && rest[size].is_in_burst_of(*first)) {
      ++size;
    }
    return rest.first(size);
  }

  bool changes_allocation(const ThreadRun& from, const ThreadRun& to) const {
    const LineSamples later = burst_from(to.first);
    return std::ranges::any_of(burst_from(from.last_burst), [&](const LineSample& before) {
      return std::ranges::any_of(later,
                                 [&](const LineSample& after) { return is_reuse(before, after); });
    });
  }

  LineSamples samples_;
  const Activity& activity_;
  const HandoverRule& rule_;
};

LineSamples samples_during(LineSamples samples, Range times) {
  return {std::ranges::lower_bound(samples, times.first, {}, &LineSample::time),
          std::ranges::upper_bound(samples, times.last, {}, &LineSample::time)};
}

// Adds a range to ascending ones. It joins the last if it starts at most `gap` after that ends.
void append_joined(std::vector<Range>& ranges, Range range, std::uint64_t gap) {
  if (!ranges.empty() &&
      (range.first <= ranges.back().last || range.first - ranges.back().last <= gap)) {
    ranges.back().last = range.last;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

void IdSet::add(std::uint64_t id) {
  const std::size_t place = id % places_.size();
  if (((places_[place] ^ id) & -(used_ >> place & 1)) != 0) {
    others_.insert(id);
    return;
  }
  places_[place] = id;
  used_ |= std::uint64_t{1} << place;
}

bool IdSet::contains(std::uint64_t id) const {
  const std::size_t place = id % places_.size();
  return (used_ >> place & 1) != 0 && (places_[place] == id || others_.contains(id));
}

std::uint64_t count_handovers(LineSamples samples, const Activity& activity,
                              const HandoverRule& rule, std::uint64_t enough) {
  std::uint64_t count = 0;
  HandoverFinder(samples, activity, rule)
      .for_each(
          [&](const ThreadRun& /*from*/, const ThreadRun& /*to*/) { return ++count < enough; });
  return count;
}

std::uint64_t EpisodeFinder::find(LineSamples samples, const Activity& activity,
                                  const HandoverRule& rule, Episodes& episodes) {
  times_.clear();
  givers_.clear();
  takers_.clear();
  allocations_.clear();
  episodes.cores.clear();
  episodes.whole.clear();
  std::uint64_t count = 0;
  HandoverFinder(samples, activity, rule).for_each([&](const ThreadRun& from, const ThreadRun& to) {
    ++count;
    // The long run may be an initialisation, and long ago.
    const std::uint64_t time = to.is_interleaved() ? to.first->time : from.last_burst->time;
    append_joined(times_, {time, time}, kMillisecond);
    givers_.add(from.first->tid);
    takers_.add(to.first->tid);
    allocations_.add(allocation_of(*from.last_burst));
    allocations_.add(allocation_of(*to.first));
    return true;
  });
  if (count < 2) {
    return count;
  }
  const std::uint64_t mean_gap = (times_.back().last - times_.front().first) / (count - 1);
  const std::uint64_t pause =
      std::max(kGapsInPause * std::min(mean_gap, UINT64_MAX / kGapsInPause), kMillisecond);
  for (const Range& times : times_) {
    append_joined(episodes.cores, times, pause);
  }
  for (const Range& core : episodes.cores) {
    for (const LineSample& sample : samples_during(samples, core)) {
      givers_.add(sample.tid);
      takers_.add(sample.tid);
      allocations_.add(allocation_of(sample));
    }
  }
  for (const Range& core : episodes.cores) {
    append_joined(episodes.whole, widened(core, samples, pause), 0);
  }
  return count;
}

// A thread that only gives the line away set it up, and one that only takes it clears up.
bool EpisodeFinder::is_by_contender(const LineSample& sample) const {
  return givers_.contains(sample.tid) && takers_.contains(sample.tid) &&
         allocations_.contains(allocation_of(sample));
}

// It grows by no more than `reach` each way, and stops at a sample that is no contender's.
Range EpisodeFinder::widened(Range core, LineSamples samples, std::uint64_t reach) const {
  const LineSamples inside = samples_during(samples, core);
  const LineSample* first = &inside.front();
  const LineSample* last = &inside.back();
  while (first != &samples.front() && core.first - first[-1].time <= reach &&
         is_by_contender(first[-1])) {
    --first;
  }
  while (last != &samples.back() && last[1].time - core.last <= reach && is_by_contender(last[1])) {
    ++last;
  }
  return {first->time, last->time};
}

std::span<LineSample> keep_during(std::span<LineSample> samples, std::span<const Range> times) {
  std::size_t kept = 0;
  for (LineSample& sample : samples) {
    while (!times.empty() && times.front().last < sample.time) {
      times = times.subspan(1);
    }
    if (!times.empty() && times.front().first <= sample.time) {
      std::swap(samples[kept++], sample);
    }
  }
  return samples.first(kept);
}

}  // namespace memprof::c2c
