#include "handovers.h"

#include <algorithm>
#include <unordered_set>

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
    if (from.bursts == 0 || (rule_.needs_writer && !has_writer(from, to)) ||
        !(ran_at_once(from, to) || (rule_.allows_one_cpu && took_turns(from, to))) ||
        changes_tenant(from, to)) {
      return;
    }
    ++found_.count;
    const Range times{from.last_burst->time, to.first->time};
    if (!found_.times.empty() && times.first - found_.times.back().last <= kMillisecond) {
      found_.times.back().last = times.last;
    } else {
      found_.times.push_back(times);
    }
  }

  static bool has_writer(const Run& from, const Run& to) {
    return (((from.is_brief() ? from.flags : from.last_flags) |
             (to.is_brief() ? to.flags : to.first_flags)) &
            kWrites) != 0;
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
    return (before.cpu != after.cpu || before.cpu == kNoCpu) &&
           (activity_.was_running(before.tid, after.time) ||
            activity_.was_running(after.tid, before.time));
  }

  bool took_turns(const Run& from, const Run& to) const {
    const Touch& after = *to.first;
    return from.last_burst->cpu == after.cpu && after.cpu != kNoCpu &&
           after.time - from.first->time <= kLongestTurn &&
           activity_.runs_after(from.first->tid, after.time);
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

// The threads and objects that some touches have.
class Parties {
 public:
  void add(const Touch& touch) {
    threads_.insert(touch.tid);
    tenants_.insert(tenant_of(touch));
  }
  bool include(const Touch& touch) const {
    return threads_.contains(touch.tid) && tenants_.contains(tenant_of(touch));
  }

 private:
  static std::uint64_t tenant_of(const Touch& touch) {
    return std::uint64_t{touch.mapping} << 32 | touch.tenant;
  }

  std::unordered_set<std::uint32_t> threads_;
  std::unordered_set<std::uint64_t> tenants_;
};

// It grows by no more than `reach` each way, and stops at a stranger's touch.
Range widened(Range core, Touches touches, std::uint64_t reach) {
  auto first = std::ranges::lower_bound(touches, core.first, {}, &Touch::time);
  auto end = std::ranges::upper_bound(touches, core.last, {}, &Touch::time);
  Parties parties;
  std::for_each(first, end, [&](const Touch& touch) { parties.add(touch); });
  while (first != touches.begin() && core.first - first[-1].time <= reach &&
         parties.include(first[-1])) {
    --first;
  }
  while (end != touches.end() && end->time - core.last <= reach && parties.include(*end)) {
    ++end;
  }
  return {first->time, end[-1].time};
}

}  // namespace

Handovers find_handovers(Touches touches, const Activity& activity, const HandoverRule& rule) {
  return HandoverFinder(touches, activity, rule).find();
}

Episodes find_episodes(Touches touches, const Handovers& handovers) {
  const std::uint64_t span = handovers.times.back().last - handovers.times.front().first;
  const std::uint64_t mean_gap = std::min(span / handovers.count, ~std::uint64_t{0} / kGapsInPause);
  const std::uint64_t pause = std::max(kGapsInPause * mean_gap, kMillisecond);
  Episodes episodes;
  for (const Range& times : handovers.times) {
    if (!episodes.cores.empty() && times.first - episodes.cores.back().last <= pause) {
      episodes.cores.back().last = times.last;
    } else {
      episodes.cores.push_back(times);
    }
  }
  for (const Range& core : episodes.cores) {
    const Range whole = widened(core, touches, pause);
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
  for (const Touch& touch : touches) {
    while (!times.empty() && times.front().last < touch.time) {
      times = times.subspan(1);
    }
    if (!times.empty() && times.front().first <= touch.time) {
      touches[kept++] = touch;
    }
  }
  return touches.first(kept);
}

}  // namespace memprof::c2c
