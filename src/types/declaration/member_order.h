#pragma once

#include <optional>
#include <vector>

#include "declaration/placement.h"

namespace memprof::types {

// Members that move as one: a run of bit-fields, or else a single member.
using MemberRun = std::vector<const Member*>;

// The members of a struct to be, each list in the order of their declarations.
struct MemberGroups {
  std::vector<MemberRun> header;  // stay first, as they are
  std::vector<MemberRun> together;
  std::vector<MemberRun> others;
  std::vector<MemberRun> flexible;  // stays last
};

// Of a few orders, the smallest, then the one in which `together` end soonest, then the one that
// moves least.
std::optional<Placement> best_placement(const Type& record, const MemberGroups& groups,
                                        const PlacementRules& rules);

}  // namespace memprof::types
