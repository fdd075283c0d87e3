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

// Takes out of `runs` those that fit in a hole.
Runs take_fillers(BitRange hole, Runs& runs) {
  Runs fillers;
  Runs left;
  for (MemberRun& run : runs) {
    const std::uint64_t end = bits_of_run(hole.start, run).end;
    const bool fits = end > hole.start && end <= hole.end;
    if (fits) {
      hole.start = end;
      fillers.push_back(std::move(run));
    } else {
      left.push_back(std::move(run));
    }
  }
  runs = std::move(left);
  return fillers;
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
    const BitRange hole{start, together.empty() ? start : bits_of_run(start, together[0]).start};
    // The hole in front of the group is filled only if that makes the struct smaller.
    for (const bool fills_hole : {false, true}) {
      Runs rest = groups.others;
      const Runs fillers = fills_hole ? take_fillers(hole, rest) : Runs();
      if (fills_hole && fillers.empty()) {
        continue;
      }
      for (const Runs& others : orders_of(end, rest)) {
        auto placement =
            place(record, joined({&groups.header, &fillers, &together, &others, &groups.flexible}),
                  rules);
        if (placement && (!best || std::tuple(placement->size, fills_hole, end) < best_cost)) {
          best_cost = {placement->size, fills_hole, end};
          best = std::move(placement);
        }
      }
    }
  }
  return best;
}

}  // namespace memprof::types
