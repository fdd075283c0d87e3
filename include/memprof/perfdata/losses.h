#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "memprof/abi/record.h"
#include "memprof/base/id.h"

namespace memprof::perfdata {

// Every way in which a sample or a record fails to reach a report. caveats/losses.cpp has the
// words.
enum class LossCause : std::uint8_t {
  // The kernel's records tell of these, in any recording.
  kFullBuffer,
  kDropped,  // by the processor or the kernel, with room in the buffer
  kThrottled,
  kTraceTruncated,
  kTraceCollision,
  // memprof's notes tell of these.
  kOtherType,  // left out by -t
  kInAgent,
  kHeapRecord,
  // Only the recorder knows of these.
  kOtherMode,
  kBelowLdlat,
  kUnusable,        // too short, or a sample of an event that only counts
  kMalformed,       // a record of an agent, or a ring that had to be skipped
  kAgentNote,       // found its ring full, under a backend other than the probe
  kUnnamedProgram,  // ran without the agent, past the number that a recording names
};
inline constexpr std::size_t kLossCauseCount = index_of(LossCause::kUnnamedProgram) + 1;

// One counter for each cause.
class Losses {
 public:
  std::uint64_t& operator[](LossCause cause) { return counts_[index_of(cause)]; }
  std::uint64_t operator[](LossCause cause) const { return counts_[index_of(cause)]; }
  Losses& operator+=(const Losses& other);

  // Counts what a record of the kernel's tells, if anything. False if it is too short.
  // perf ends a file with each event's total, which includes what the buffers reported, in a
  // LOST_SAMPLES record of time zero. `is_perf_total` says that this is one.
  bool add_record(abi::RecordView record, bool is_perf_total = false);

  // All the samples that the kernel says it lost.
  std::uint64_t samples() const {
    return std::max((*this)[LossCause::kFullBuffer], totalled_by_perf_) +
           (*this)[LossCause::kDropped];
  }

 private:
  std::array<std::uint64_t, kLossCauseCount> counts_{};
  std::uint64_t totalled_by_perf_ = 0;
};

}  // namespace memprof::perfdata
