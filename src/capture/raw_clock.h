#pragma once

#include <cstdint>
#include <ctime>

namespace memprof::capture {

// CLOCK_MONOTONIC_RAW in nanoseconds: the clock that agents stamp their records with.
inline std::uint64_t raw_clock_now() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

}  // namespace memprof::capture
