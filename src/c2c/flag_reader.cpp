#include "flag_reader.h"

#include "touch.h"

namespace memprof::c2c {

std::uint8_t FlagReader::read(report::KeyReader& reader, const access::Access& access) {
  const std::uint8_t flags =
      by_source_.get(access.data_src, [&] { return flags_of(access.data_src); });
  // It is the load of a contended update that waits, so its store may get no sample at all.
  const bool was_slow = (flags & kSnooped) != 0 || events_[access.event].measures_cpu_time;
  const bool only_reads = (flags & (kReads | kWrites)) == kReads;
  return was_slow && only_reads && code_.read(reader, access).writes_back ? flags | kWrites : flags;
}

}  // namespace memprof::c2c
