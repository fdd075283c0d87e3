#pragma once

#include <cmath>
#include <cstdint>

namespace memprof::heap {

// A straight line from the log's stamps to the samples' nanoseconds. The default changes nothing.
struct LogClock {
  std::uint64_t stamp = 0;  // one point on it, near enough for a double to hold the distance
  std::uint64_t time = 0;
  double ns_per_count = 1;

  std::uint64_t to_time(std::uint64_t other_stamp) const {
    const auto counts = static_cast<std::int64_t>(other_stamp - stamp);
    if (ns_per_count == 1) {
      return time + static_cast<std::uint64_t>(counts);
    }
    constexpr double kFarthest = 1e18;
    const double distance = static_cast<double>(counts) * ns_per_count;
    return std::abs(distance) < kFarthest
               ? time + static_cast<std::uint64_t>(static_cast<std::int64_t>(distance))
               : 0;
  }
};

}  // namespace memprof::heap
