#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memprof/base/bytes.h"
#include "memprof/base/ratio.h"

// What the probe backend adds to a recording. docs/internals/file-format.md has the encoding.
namespace memprof::perfdata {

// What loads took on the recording's machine, in clock ticks.
struct LevelTimes {
  // The longest latency that is given each label. One that equals the one before is never given.
  std::uint64_t l2_limit = 0;
  std::uint64_t l2_or_l3_limit = 0;
  std::uint64_t l3_limit = 0;
  std::uint64_t l3_or_ram_limit = 0;
  std::uint64_t ram_limit = 0;
  std::uint64_t l2_median = 0;
  std::uint64_t l3_median = 0;
  std::uint64_t ram_median = 0;
  std::uint64_t ticks_per_microsecond = 0;
  // These are zero if they were not measured.
  std::uint64_t locked_hit = 0;     // an atomic on a line that is at hand
  std::uint64_t dense_scan = 0;     // a thousand lines in a row, from RAM
  std::uint64_t skipping_scan = 0;  // the same, of every fourth line

  // How many misses a core can have in flight: as many as a scan has, where calibration timed one.
  double room_for_misses() const {
    constexpr double kFewest = 16;
    constexpr double kMost = 48;
    return std::clamp(ratio_of(1000 * ram_median, skipping_scan), kFewest, kMost);
  }

  friend bool operator==(const LevelTimes&, const LevelTimes&) = default;
};

// Running totals: the last in a file are the final ones.
struct BurstCounts {
  std::map<std::string, std::uint64_t> by_ending;  // by the keys of channel/names.h
  std::uint64_t untimed = 0;                       // ended too soon, or had just been preempted
  std::uint64_t cold = 0;             // timed although another task had just had the CPU
  std::uint64_t without_decoder = 0;  // in a process that could not load Zydis
  // Where a mapping could not be looked up in time:
  std::uint64_t unnamed_accesses = 0;  // were left out
  std::uint64_t unnamed_ticks = 0;     // were kept, with an ip of zero

  std::uint64_t total() const;
  friend bool operator==(const BurstCounts&, const BurstCounts&) = default;
};

// A process that ran without the agent.
struct UnsampledProcess {
  std::uint32_t pid = 0;
  std::uint64_t time = 0;
  std::string reason;      // a key of channel/names.h
  std::string program;     // empty to take back the entry before it for this pid: the exec failed
  bool has_timer = false;  // The probe's recorder went on to sample it with the timer.

  friend bool operator==(const UnsampledProcess&, const UnsampledProcess&) = default;
};

struct ProbeNotes {
  BurstCounts bursts;
  std::optional<LevelTimes> level_times;    // the latest; the settings have the first
  std::vector<UnsampledProcess> unsampled;  // as written; read it through standing_entries()
};

// In time order, without those that were taken back and those that took them back.
std::vector<UnsampledProcess> standing_entries(std::vector<UnsampledProcess> entries);

// Each appends one whole record.
void encode_burst_counts(ByteBuffer& out, const BurstCounts& counts);
void encode_level_times(ByteBuffer& out, const LevelTimes& times);
void encode_unsampled_process(ByteBuffer& out, const UnsampledProcess& process);

}  // namespace memprof::perfdata
