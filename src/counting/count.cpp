#include "memprof/counting/count.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace memprof::counting {

std::optional<Estimate> estimate_total(std::span<const Reading> readings, bool snapshot) {
  Estimate total;
  // Only what was missed is in floating point, so a count that ran throughout stays exact.
  double missed = 0;
  double enabled_ns = 0;
  double running_ns = 0;
  double unseen_ns = 0;  // of the descriptors that never ran
  for (const Reading& reading : readings) {
    const auto running = static_cast<double>(reading.running_ns);
    const double enabled = std::max(static_cast<double>(reading.enabled_ns), running);
    enabled_ns += enabled;
    running_ns += running;
    if (reading.running_ns == 0) {
      unseen_ns += enabled;
    } else {
      total.raw += reading.value;
      missed += static_cast<double>(reading.value) * (enabled - running) / running;
    }
  }
  if (running_ns == 0) {
    return std::nullopt;
  }
  missed += (static_cast<double>(total.raw) + missed) * unseen_ns / (enabled_ns - unseen_ns);

  const std::uint64_t room = std::numeric_limits<std::uint64_t>::max() - total.raw;
  missed = snapshot ? 0 : std::round(missed);
  total.scaled =
      total.raw + (missed < static_cast<double>(room) ? static_cast<std::uint64_t>(missed) : room);
  total.running_share = running_ns / enabled_ns;
  return total;
}

}  // namespace memprof::counting
