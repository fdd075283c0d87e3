#pragma once

#include <cstdint>

namespace memprof::c2c {

// Loads that another core's cache served: with a line that it had modified (HITM), or on Arm with
// any line (peer). Remote is another node, or on AMD another core complex.
struct SnoopCounts {
  std::uint64_t local_hitm = 0;
  std::uint64_t remote_hitm = 0;
  std::uint64_t local_peer = 0;
  std::uint64_t remote_peer = 0;

  std::uint64_t hitm() const { return local_hitm + remote_hitm; }
  std::uint64_t peer() const { return local_peer + remote_peer; }
};

}  // namespace memprof::c2c
