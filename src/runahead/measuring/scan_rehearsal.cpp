#include "runahead/measuring/scan_rehearsal.h"

#include <algorithm>
#include <optional>

#include "runahead/interpreter/bits.h"
#include "runahead/measuring/stand_in.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kMostRehearsals = 3;
constexpr std::uint64_t kMostRehearsedLines = 1536;
constexpr std::uint64_t kFewestRehearsedLines = 96;
constexpr std::uint64_t kRehearsedWorkCycles = 32'000;
// No TLB holds more.
constexpr std::uint64_t kMostLappedRows = 4096;
// A TLB that replaces its entries at random takes this many to settle.
constexpr unsigned kLaps = 3;
// On the first, so that few pages fault if the program has never touched them.
constexpr std::uint64_t kRowsTriedAtOnce = 16;

// The addresses of a scan that may be read, on each side of where the burst left it.
struct Track {
  std::uint64_t last;
  std::int64_t step;
  std::uint64_t behind;  // These two are in steps.
  std::uint64_t ahead;

  std::uint64_t first() const { return last - behind * static_cast<std::uint64_t>(step); }
  std::uint64_t after(std::uint64_t address, std::uint64_t steps) const {
    return address + steps * static_cast<std::uint64_t>(step);
  }
};

std::optional<Track> track_of(const Stall& scan, const Streams::Course& course,
                              const ReadableMapping& mapping) {
  const std::uint64_t step = std::max(magnitude(scan.stride), kLineBytes);
  // To read a hole in a file may fill it. A column has none if one walk was seen to span it.
  const bool is_one_column = course.column_bytes != 0 && course.walk_bytes != 0 &&
                             course.seen.end - course.seen.start <= course.walk_bytes + 2 * step;
  if (!mapping.is_private_and_anonymous && !is_one_column) {
    return std::nullopt;
  }
  AddressRange array = mapping.range;
  const auto keep_within = [&](std::uint64_t start, std::uint64_t end) {
    array = {std::max(array.start, start), std::min(array.end, end)};
  };
  // A scan that has not come round yet is followed into the unknown, unless it stores: a load
  // before the first store would change how the kernel provides the page.
  if (!course.is_advancing || course.column_bytes != 0 || scan.is_store) {
    keep_within(course.seen.start, course.seen.end);
  }
  // A walk through one tile of many is like any other of its length.
  if (const std::uint64_t half = course.walk_bytes / 2;
      half != 0 && array.start + 4 * half < array.end) {
    keep_within(course.last - std::min(course.last, half), course.last + half);
  }
  if (!array.holds(course.last)) {
    return std::nullopt;
  }
  const std::uint64_t below = (course.last - array.start) / step;
  const std::uint64_t above = (array.end - 1 - course.last) / step;
  return scan.stride > 0 ? Track{course.last, static_cast<std::int64_t>(step), below, above}
                         : Track{course.last, -static_cast<std::int64_t>(step), above, below};
}

// Of the lines that the thread is about to come to, as they are. Zero if there are too few.
std::uint64_t time_next_lines(const Track& track, std::uint64_t most_lines, StandIn& stand_in) {
  const std::uint64_t lines = std::min(track.ahead, most_lines);
  if (lines < kFewestRehearsedLines) {
    return 0;
  }
  // Prefetchers take some hundreds of lines to get into their stride.
  const std::uint64_t untimed = lines / 3;
  stand_in.line_time(track.after(track.last, 1), track.step, untimed);
  return stand_in.line_time(track.after(track.last, 1 + untimed), track.step, lines - untimed);
}

// Most walks down a column use the lines and the pages of the walk before. The tick has evicted
// those, so a few laps must first bring back as many as will stay. The other walks are the first in
// their lines, which lie to one side: the slower.
std::uint64_t time_column(const Track& track, std::uint64_t column_bytes, std::uint64_t most_lines,
                          StandIn& stand_in) {
  if (track.behind + track.ahead <= kFewestRehearsedLines) {
    return 0;
  }
  // Without its first row and its last, it has lines on both sides.
  const std::uint64_t top = track.after(track.first(), 1);
  const std::uint64_t rows = track.behind + track.ahead - 1;
  for (std::uint64_t row = 0; row < rows; row += kRowsTriedAtOnce) {
    stand_in.load(track.after(top, row), track.step, std::min(kRowsTriedAtOnce, rows - row));
  }
  for (unsigned lap = 1; lap < kLaps; ++lap) {
    stand_in.load(top, track.step, rows);
  }
  const std::uint64_t lines = std::min(rows, most_lines / 3);
  const std::uint64_t again = stand_in.line_time(top, track.step, lines);
  const std::uint64_t first =
      std::max({again, stand_in.line_time(top + kLineBytes, track.step, lines),
                stand_in.line_time(top - kLineBytes, track.step, lines)});
  return again + (first - again) * column_bytes / kLineBytes;
}

std::uint16_t saturated(std::uint64_t time) {
  return static_cast<std::uint16_t>(std::clamp<std::uint64_t>(time, 1, UINT16_MAX));
}

// False if it read nothing.
bool rehearse(Stall& scan, const Streams& streams, const Environment& environment) {
  const std::optional<Streams::Course> course =
      streams.course_of(Streams::stream_of(scan.ip, !scan.is_load));
  const std::optional<Track> track =
      course ? track_of(scan, *course, environment.mapping_at(course->last)) : std::nullopt;
  std::optional<StandIn> stand_in =
      track ? StandIn::of(scan.scan, scan.is_load, environment.calibration.levels.thresholds)
            : std::nullopt;
  if (!course || !track || !stand_in) {
    return false;
  }
  const std::uint64_t most_lines = std::min(
      kMostRehearsedLines, kRehearsedWorkCycles * abi::ScanDetail::kWorkInCycle / scan.scan.work);
  const bool is_column =
      course->column_bytes != 0 && track->behind + track->ahead <= kMostLappedRows;
  const std::uint64_t time = is_column
                                 ? time_column(*track, course->column_bytes, most_lines, *stand_in)
                                 : time_next_lines(*track, most_lines, *stand_in);
  if (time != 0 && stand_in->is_sound()) {
    scan.scan.line_time = saturated(time);
    scan.scan.hit_time = saturated(stand_in->hit_time());
  }
  return time != 0 || !stand_in->is_sound();
}

// As the copies of an access in an unrolled loop do, or a load and a store of one element.
bool share_lines(const Stall& one, const Stall& other) {
  constexpr std::uint64_t kMostStepsApart = 64;
  return std::max(one.address, other.address) - std::min(one.address, other.address) <
         kMostStepsApart * std::max(magnitude(one.stride), kLineBytes);
}

bool is_scan(const Stall& stall) { return stall.stride != 0 && stall.waiting_ip == stall.ip; }

}  // namespace

void rehearse_scans(std::span<Stall> stalls, const Streams& streams,
                    const Environment& environment) {
  const Stall* rehearsed[kMostRehearsals];
  unsigned count = 0;
  for (Stall& scan : stalls) {
    const bool may_go_on = environment.mapping_at != nullptr && count < kMostRehearsals &&
                           (environment.must_end == nullptr || !*environment.must_end);
    const auto has_its_lines = [&](const Stall* other) { return share_lines(*other, scan); };
    if (may_go_on && is_scan(scan) && std::none_of(rehearsed, rehearsed + count, has_its_lines) &&
        rehearse(scan, streams, environment)) {
      rehearsed[count++] = &scan;
    }
  }
  for (const Stall* const scan : std::span(rehearsed, count)) {
    for (Stall& other : stalls) {
      if (is_scan(other) && other.stride == scan->stride && share_lines(*scan, other)) {
        other.scan.line_time = scan->scan.line_time;
        other.scan.hit_time = scan->scan.hit_time;
      }
    }
  }
}

}  // namespace memprof::runahead
