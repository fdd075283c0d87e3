// Sizes are multiples of alignments, so members sorted by alignment leave no hole in one direction,
// and a struct that has one group sorted each way is as small as any. Bit-fields, stated
// alignments and whatever stays in front spoil that, so some other orders are tried as well.

#include "declaration/member_order.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <tuple>
#include <utility>

namespace memprof::types {
namespace {

using Runs = std::vector<MemberRun>;

std::uint64_t alignment_of(const MemberRun& run) {
  return std::ranges::max(run, {}, &Member::alignment)->alignment;
}

BitRange bits_of_run(std::uint64_t cursor, const MemberRun& run) {
  BitRange bits{bits_after(cursor, *run.front()).start, cursor};
  for (const Member* const member : run) {
    bits.end = bits_after(bits.end, *member).end;
  }
  return bits;
}

std::uint64_t end_of(std::uint64_t cursor, const Runs& runs) {
  for (const MemberRun& run : runs) {
    cursor = bits_of_run(cursor, run).end;
  }
  return cursor;
}

// Each time the run that leaves the smallest hole, and of those the most aligned.
Runs fewest_holes(std::uint64_t cursor, Runs runs) {
  std::ranges::stable_sort(runs, std::greater(), alignment_of);
  for (auto next = runs.begin(); next != runs.end(); ++next) {
    const auto best = std::ranges::min_element(next, runs.end(), {}, [&](const MemberRun& run) {
      return bits_after(cursor, *run.front()).start;
    });
    std::rotate(next, best, best + 1);
    cursor = bits_of_run(cursor, *next).end;
  }
  return runs;
}

std::vector<Runs> orders_of(std::uint64_t cursor, const Runs& runs) {
  Runs falling = runs;
  Runs rising = runs;
  std::ranges::stable_sort(falling, std::greater(), alignment_of);
  std::ranges::stable_sort(rising, {}, alignment_of);
  return {runs, fewest_holes(cursor, runs), std::move(falling), std::move(rising)};
}

// `group` with those of `others` that fit in its holes, which are taken out of `others`.
Runs with_holes_filled(std::uint64_t cursor, const Runs& group, Runs& others) {
  Runs filled;
  for (const MemberRun& run : group) {
    const BitRange bits = bits_of_run(cursor, run);
    for (auto other = others.begin(); other != others.end() && cursor < bits.start;) {
      const std::uint64_t end = bits_of_run(cursor, *other).end;
      if (end > cursor && end <= bits.start) {
        cursor = end;
        filled.push_back(std::move(*other));
        other = others.erase(other);
      } else {
        ++other;
      }
    }
    filled.push_back(run);
    cursor = bits.end;
  }
  return filled;
}

std::vector<PlacedMember> joined(std::initializer_list<const Runs*> parts) {
  std::vector<PlacedMember> members;
  for (const Runs* const runs : parts) {
    for (const MemberRun& run : *runs) {
      for (const Member* const member : run) {
        members.push_back({member});
      }
    }
  }
  return members;
}

}  // namespace

std::optional<Placement> best_placement(const Type& record, const MemberGroups& groups,
                                        const PlacementRules& rules) {
  const std::uint64_t start =
      end_of(rules.is_new_struct ? 0 : inherited_size(record) * 8, groups.header);
  std::optional<Placement> best;
  std::tuple<std::uint64_t, bool, std::uint64_t> best_cost;
  for (const Runs& together : orders_of(start, groups.together)) {
    const std::uint64_t end = end_of(start, together);
    // The group's holes are filled only if that makes the struct smaller.
    for (const bool fills_holes : {false, true}) {
      Runs rest = groups.others;
      const Runs front = fills_holes ? with_holes_filled(start, together, rest) : together;
      for (const Runs& others : orders_of(end, rest)) {
        auto placement =
            place(record, joined({&groups.header, &front, &others, &groups.flexible}), rules);
        if (placement && (!best || std::tuple(placement->size, fills_holes, end) < best_cost)) {
          best_cost = {placement->size, fills_holes, end};
          best = std::move(placement);
        }
      }
    }
  }
  return best;
}

}  // namespace memprof::types
