#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "memprof/timeline/overlay.h"

namespace memprof::query {

// One range of --time: in the recording's nanoseconds, or in millionths of its length.
struct TimeRange {
  timeline::Range range;
  bool relative = false;

  // `whole` runs from the first sample to the last. Nothing if no moment is in the range.
  std::optional<timeline::Range> within(timeline::Range whole) const;
};

// Gives nanoseconds.
std::optional<std::uint64_t> parse_seconds(std::string_view text);
// perf's forms: "START,STOP" in seconds, with either left out, and several apart by spaces;
// "0%-10%" and "10%/2" (the second tenth), several apart by commas. Throws UsageError.
std::vector<TimeRange> parse_time_ranges(std::string_view text);

}  // namespace memprof::query
