#pragma once

#include <cstdint>
#include <ctime>
#include <sstream>

#include "memprof/host/system_files.h"
#include "memprof/perfdata/notes.h"

namespace memprof::capture {

inline std::uint64_t clock_now_ns(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

// The clock that agents stamp their records with.
inline std::uint64_t raw_clock_now() { return clock_now_ns(CLOCK_MONOTONIC_RAW); }

// What a time namespace adds to this process's clock, and not to the kernel's stamps.
inline std::uint64_t time_namespace_offset(const host::HostPaths& paths) {
  std::istringstream lines(host::read_text(paths.proc() / "self/timens_offsets").value_or(""));
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  lines >> clock >> seconds >> nanoseconds;
  return static_cast<std::uint64_t>(seconds * 1'000'000'000 + nanoseconds);
}

// It tries again if the thread lost the CPU between two of them.
inline perfdata::ClockReading read_clocks() {
  constexpr std::uint64_t kLongestReadingNs = 20'000;
  constexpr int kMostAttempts = 8;
  for (int attempt = 1;; ++attempt) {
    const perfdata::ClockReading clocks{raw_clock_now(), clock_now_ns(CLOCK_MONOTONIC),
                                        clock_now_ns(CLOCK_BOOTTIME), clock_now_ns(CLOCK_REALTIME)};
    if (raw_clock_now() - clocks.raw < kLongestReadingNs || attempt == kMostAttempts) {
      return clocks;
    }
  }
}

}  // namespace memprof::capture
