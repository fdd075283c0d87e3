#pragma once

#include <cstdint>
#include <optional>

#include "memprof/access/profile.h"

namespace memprof::access {

// Relates the times of a recording to the machine's other clocks, from a reading of them all at its
// start and its end. NTP changes their rates a little, so times between are interpolated. Each
// function gives nothing if the recording does not say enough.
class RecordingClock {
 public:
  // The profile has its history.
  explicit RecordingClock(const Profile& profile);

  std::optional<std::uint64_t> from_monotonic(std::uint64_t monotonic_ns) const;
  std::optional<std::uint64_t> to_monotonic(std::uint64_t time) const;
  // To nanoseconds since 1970.
  std::optional<std::uint64_t> to_real(std::uint64_t time) const;

  const std::optional<perfdata::ClockReading>& began() const { return began_; }
  const std::optional<perfdata::ClockReading>& ended() const { return ended_; }

 private:
  using Clock = std::uint64_t perfdata::ClockReading::*;

  std::optional<std::uint64_t> convert(std::uint64_t time, Clock from, Clock to) const;

  Clock own_ = nullptr;  // null for the kernel's own clock for perf, which no program can read
  std::optional<perfdata::ClockReading> began_;
  std::optional<perfdata::ClockReading> ended_;
};

}  // namespace memprof::access
