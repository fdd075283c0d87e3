#include "code/recording_clock.h"

#include <algorithm>
#include <ctime>

namespace memprof::access {

using perfdata::ClockReading;

RecordingClock::RecordingClock(const Profile& profile)
    : began_(profile.recording().settings() ? profile.recording().settings()->began : std::nullopt),
      ended_(profile.history().notes.counts.ended) {
  const abi::EventAttr& attr = profile.recording().events().front().attr;
  if (attr.use_clockid && attr.sample_id_all && attr.samples(abi::kSampleTime)) {
    if (attr.clockid == CLOCK_MONOTONIC) {
      own_ = &ClockReading::monotonic;
    } else if (attr.clockid == CLOCK_MONOTONIC_RAW) {
      own_ = &ClockReading::raw;
    }
  }
}

std::optional<std::uint64_t> RecordingClock::convert(std::uint64_t time, Clock from,
                                                     Clock to) const {
  if (from == nullptr || to == nullptr || (from != to && !began_)) {
    return std::nullopt;
  }
  if (from == to) {
    return time;
  }
  using Wide = long double;  // It holds any 64-bit number.
  const ClockReading& first = *began_;
  const ClockReading last = ended_.value_or(first);
  const Wide span = Wide(last.*from) - Wide(first.*from);
  const Wide drift = Wide(last.*to) - Wide(first.*to) - span;
  const Wide since = Wide(time) - Wide(first.*from);
  const Wide share = span > 0 ? std::clamp<Wide>(since / span, 0, 1) : 0;
  return static_cast<std::uint64_t>(
      std::clamp<Wide>(Wide(first.*to) + since + share * drift, 0, INT64_MAX));
}

std::optional<std::uint64_t> RecordingClock::from_monotonic(std::uint64_t monotonic_ns) const {
  return convert(monotonic_ns, &ClockReading::monotonic, own_);
}

std::optional<std::uint64_t> RecordingClock::to_monotonic(std::uint64_t time) const {
  return convert(time, own_, &ClockReading::monotonic);
}

std::optional<std::uint64_t> RecordingClock::to_real(std::uint64_t time) const {
  return convert(time, own_, &ClockReading::real);
}

}  // namespace memprof::access
