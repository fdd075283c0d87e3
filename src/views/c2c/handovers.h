#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "activity.h"
#include "touch.h"

namespace memprof::c2c {

// With fewer, chance could have made the pattern that a verdict rests on.
inline constexpr std::uint64_t kHandoversForVerdict = 8;

// A handover is a sample by one thread that follows one by another. This says which of them count.
struct HandoverRule {
  std::uint8_t needed_flags = kWrites;  // one side has one of them, if there are any
  // Also those between threads that a scheduler ran in turn on one CPU.
  bool allows_one_cpu = false;
  std::optional<std::uint32_t> byte;  // look only at the touches that cover it
};

// Cheap to make and to add to, since most lines have one with a few members.
class IdSet {
 public:
  void add(std::uint64_t id);
  // Call it after the last add() and before contains().
  void sort();
  bool contains(std::uint64_t id) const { return std::ranges::binary_search(ids_, id); }

 private:
  std::vector<std::uint64_t> ids_;
};

struct Handovers {
  std::uint64_t count = 0;
  // The rest is left empty under HandoverRule::byte.
  std::vector<timeline::Range> times;  // ascending; those close together are joined
  IdSet givers;
  IdSet takers;
  IdSet tenants;
};

// The handovers between threads that used the line at about the same time.
Handovers find_handovers(Touches touches, const Activity& activity, const HandoverRule& rule);

struct Episodes {
  // Stretches in which handovers keep coming.
  std::vector<timeline::Range> cores;
  // The same, with what their threads did to their objects just before and after.
  std::vector<timeline::Range> whole;
};

// There are at least two handovers.
Episodes find_episodes(Touches touches, Handovers handovers);

// Moves the touches at those times to the front, in order, and gives them. The rest follow.
std::span<Touch> keep_during(std::span<Touch> touches, std::span<const timeline::Range> times);

}  // namespace memprof::c2c
