#include "flag_reader.h"

#include "touch.h"

namespace memprof::c2c {

std::uint8_t FlagReader::read(report::KeyReader& reader, CodeReader& code,
                              const access::Access& access) {
  const std::uint8_t flags =
      by_source_.get(access.data_src, [&] { return flags_of(access.data_src); });
  // It is the load of a contended update that waits, so its store may get no sample at all.
  const bool is_tick = events_[access.event].is_clock;
  if ((flags & (kReads | kWrites)) != kReads || (!is_tick && (flags & kSnooped) == 0)) {
    return flags;
  }
  const decode::WriteBack write_back = code.read(reader, access).write_back;
  if (write_back == decode::WriteBack::kSurely) {
    return flags | kWrites;
  }
  // Bursts and hardware sample stores by their number, so one that they do not see is rare.
  const bool has_only_ticks = is_tick && !events_.front().in_bursts;
  return write_back == decode::WriteBack::kPerhaps && has_only_ticks ? flags | kMayWrite : flags;
}

}  // namespace memprof::c2c
