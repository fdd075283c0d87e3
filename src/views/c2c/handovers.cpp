#include "handovers.h"

#include <algorithm>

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
constexpr std::size_t kTouchesCompared = 32;

// One thread's consecutive bursts on a line.
struct Run {
  const Touch* first = nullptr;
  const Touch* last_burst = nullptr;  // its first touch
  std::uint64_t bursts = 0;
  std::uint64_t snooped_touches = 0;
  std::uint8_t flags = 0;
  std::uint8_t first_flags = 0;
  std::uint8_t last_flags = 0;

  void add(const Touch& touch) {
    if (bursts == 0 || touch.time != last_burst->time) {
      first = bursts++ == 0 ? &touch : first;
      last_burst = &touch;
      last_flags = 0;
    }
    snooped_touches += touch.has(kSnooped) ? 1U : 0U;
    flags |= touch.flags;
    last_flags |= touch.flags;
    first_flags = bursts == 1 ? flags : first_flags;
  }

  bool is_brief() const {
    return bursts <= kMostBurstsInBriefRun && last_burst->time - first->time <= kMillisecond;
  }
  // A thread that has the line to itself fetches it once. To do so again, it must have lost it.
  bool is_interleaved() const { return is_brief() || snooped_touches > 1; }
};

std::uint64_t tenant_of(const Touch& touch) {
  return std::uint64_t{touch.mapping} << 32 | touch.tenant;
}

// The bytes of one touch have since been freed or unmapped, and given to the other's object.
bool is_reuse(const Touch& before, const Touch& after) {
  return before.mapping != after.mapping ||
         (before.tenant != after.tenant && before.tenant_first <= after.tenant_last &&
          after.tenant_first <= before.tenant_last);
}

class HandoverFinder {
 public:
  HandoverFinder(Touches touches, const Activity& activity, const HandoverRule& rule)
      : touches_(touches), activity_(activity), rule_(rule) {}

  Handovers find() {
    Run previous;
    Run current;
    for (const Touch& touch : touches_) {
      if (rule_.byte && !touch.covers(*rule_.byte)) {
        continue;
      }
      if (current.bursts != 0 && current.first->tid != touch.tid) {
        consider(previous, current);
        previous = current;
        current = {};
      }
      current.add(touch);
    }
    consider(previous, current);
    return std::move(found_);
  }

 private:
  void consider(const Run& from, const Run& to) {
    if (from.bursts == 0 || !has_needed_flag(from, to) ||
        !(ran_at_once(from, to) || (rule_.allows_one_cpu && took_turns(from, to))) ||
        changes_tenant(from, to)) {
      return;
    }
    ++found_.count;
    if (rule_.byte) {
      return;
    }
    // The long run may be an initialisation, and long ago.
    const std::uint64_t time = to.is_interleaved() ? to.first->time : from.last_burst->time;
    if (!found_.times.empty() && time - found_.times.back().last <= kMillisecond) {
      found_.times.back().last = time;
    } else {
      found_.times.push_back({time, time});
    }
    found_.givers.add(from.first->tid);
    found_.takers.add(to.first->tid);
    found_.tenants.add(tenant_of(*from.last_burst));
    found_.tenants.add(tenant_of(*to.first));
  }

  bool has_needed_flag(const Run& from, const Run& to) const {
    return (((from.is_brief() ? from.flags : from.last_flags) |
             (to.is_brief() ? to.flags : to.first_flags)) &
            rule_.needed_flags) != 0 ||
           rule_.needed_flags == 0;
  }

  bool ran_at_once(const Run& from, const Run& to) const {
    if (!from.is_interleaved() && !to.is_interleaved()) {
      return false;
    }
    if (((from.flags | to.flags) & kSnooped) != 0) {
      return true;
    }
    const Touch& before = *from.last_burst;
    const Touch& after = *to.first;
    return (before.cpu != after.cpu || before.cpu == kNoCpu) && were_both_running(before, after);
  }

  bool were_both_running(const Touch& before, const Touch& after) const {
    return activity_.was_running(before.tid, after.time) ||
           activity_.was_running(after.tid, before.time);
  }

  // Where a turn has a single sample, the thread seems to run on through the other's.
  bool took_turns(const Run& from, const Run& to) const {
    const Touch& before = *from.last_burst;
    const Touch& after = *to.first;
    return before.cpu == after.cpu && after.cpu != kNoCpu &&
           before.time - from.first->time <= kLongestTurn &&
           activity_.runs_after(before.tid, after.time) &&
           (activity_.length_of_turn(before.tid, before.time) <= kLongestTurn ||
            were_both_running(before, after));
  }

  Touches burst_from(const Touch* first) const {
    const Touches rest = touches_.subspan(static_cast<std::size_t>(first - touches_.data()));
    std::size_t size = 1;
    while (size < std::min(rest.size(), kTouchesCompared) && rest[size].is_in_burst_of(*first)) {
      ++size;
    }
    return rest.first(size);
  }

  bool changes_tenant(const Run& from, const Run& to) const {
    const Touches later = burst_from(to.first);
    return std::ranges::any_of(burst_from(from.last_burst), [&](const Touch& before) {
      return std::ranges::any_of(later,
                                 [&](const Touch& after) { return is_reuse(before, after); });
    });
  }

  Touches touches_;
  const Activity& activity_;
  const HandoverRule& rule_;
  Handovers found_;
};

Touches touches_during(Touches touches, Range times) {
  return {std::ranges::lower_bound(touches, times.first, {}, &Touch::time),
          std::ranges::upper_bound(touches, times.last, {}, &Touch::time)};
}

// The threads that contend for a line, and its objects while they do.
class Parties {
 public:
  Parties(Touches touches, std::span<const Range> cores, Handovers handovers)
      : handovers_(std::move(handovers)) {
    for (const Range& core : cores) {
      for (const Touch& touch : touches_during(touches, core)) {
        handovers_.givers.add(touch.tid);
        handovers_.takers.add(touch.tid);
        handovers_.tenants.add(tenant_of(touch));
      }
    }
    handovers_.givers.sort();
    handovers_.takers.sort();
    handovers_.tenants.sort();
  }

  // A thread that only gives the line away set it up, and one that only takes it clears up.
  bool include(const Touch& touch) const {
    return handovers_.givers.contains(touch.tid) && handovers_.takers.contains(touch.tid) &&
           handovers_.tenants.contains(tenant_of(touch));
  }

 private:
  Handovers handovers_;
};

// It grows by no more than `reach` each way, and stops at a stranger's touch.
Range widened(Range core, Touches touches, const Parties& parties, std::uint64_t reach) {
  const Touches inside = touches_during(touches, core);
  const Touch* first = &inside.front();
  const Touch* last = &inside.back();
  while (first != &touches.front() && core.first - first[-1].time <= reach &&
         parties.include(first[-1])) {
    --first;
  }
  while (last != &touches.back() && last[1].time - core.last <= reach && parties.include(last[1])) {
    ++last;
  }
  return {first->time, last->time};
}

}  // namespace

void IdSet::add(std::uint64_t id) {
  constexpr std::size_t kRecent = 16;
  const auto recent = std::span(ids_).last(std::min(ids_.size(), kRecent));
  if (std::ranges::find(recent, id) != recent.end()) {
    return;
  }
  if (ids_.size() == ids_.capacity()) {
    sort();
    ids_.reserve(std::max(2 * ids_.size(), kRecent));
  }
  ids_.push_back(id);
}

void IdSet::sort() {
  std::ranges::sort(ids_);
  ids_.erase(std::ranges::unique(ids_).begin(), ids_.end());
}

Handovers find_handovers(Touches touches, const Activity& activity, const HandoverRule& rule) {
  return HandoverFinder(touches, activity, rule).find();
}

Episodes find_episodes(Touches touches, Handovers handovers) {
  const std::uint64_t span = handovers.times.back().last - handovers.times.front().first;
  const std::uint64_t mean_gap =
      std::min(span / (handovers.count - 1), ~std::uint64_t{0} / kGapsInPause);
  const std::uint64_t pause = std::max(kGapsInPause * mean_gap, kMillisecond);
  Episodes episodes;
  for (const Range& times : handovers.times) {
    if (!episodes.cores.empty() && times.first - episodes.cores.back().last <= pause) {
      episodes.cores.back().last = times.last;
    } else {
      episodes.cores.push_back(times);
    }
  }
  const Parties parties(touches, episodes.cores, std::move(handovers));
  for (const Range& core : episodes.cores) {
    const Range whole = widened(core, touches, parties, pause);
    if (!episodes.whole.empty() && whole.first <= episodes.whole.back().last) {
      episodes.whole.back().last = whole.last;
    } else {
      episodes.whole.push_back(whole);
    }
  }
  return episodes;
}

std::span<Touch> keep_during(std::span<Touch> touches, std::span<const Range> times) {
  std::size_t kept = 0;
  for (Touch& touch : touches) {
    while (!times.empty() && times.front().last < touch.time) {
      times = times.subspan(1);
    }
    if (!times.empty() && times.front().first <= touch.time) {
      std::swap(touches[kept++], touch);
    }
  }
  return touches.first(kept);
}

}  // namespace memprof::c2c
