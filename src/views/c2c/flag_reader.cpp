#include "flag_reader.h"

#include "touch.h"

namespace memprof::c2c {

std::uint8_t FlagReader::read(query::KeyReader& reader, CodeReader& code,
                              const access::Access& access) {
  const std::uint64_t source = own_source(access);
  const std::uint8_t flags = by_source_.get(source, [&] { return flags_of(source); });
  // It is the load of a contended update that waits, so its store may get no sample at all.
  const bool is_tick = rule_.is_clock(access);
  if ((flags & (kReads | kWrites)) != kReads || (!is_tick && (flags & kSnooped) == 0)) {
    return flags;
  }
  const decode::WriteBack write_back = code.read(reader, access).write_back;
  if (write_back == decode::WriteBack::kSurely) {
    return flags | kWrites;
  }
  // Bursts and hardware sample stores by their number, so one that they do not see is rare.
  const bool has_only_ticks = is_tick && rule_.has_only_ticks();
  return write_back == decode::WriteBack::kPerhaps && has_only_ticks ? flags | kMayWrite : flags;
}

}  // namespace memprof::c2c
