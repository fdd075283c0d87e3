#include "wait/scan.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "memprof/abi/data_source.h"

namespace memprof::access {
namespace {

// These come from twin runs. Where the machine's own speed is not known, a line takes this, and a
// part of its latency.
constexpr float kScannedLineCycles = 0.3F;
constexpr float kOverlappedInScan = 22;
// One timing of a busy bus can be several times this, which says nothing of the bandwidth.
constexpr float kLongestScanLatency = 270;
// A scan that skips lines is prefetched less well. At worst, only the lines of this many
// instructions are on their way.
constexpr float kSkippingOverDense = 1.4F;
constexpr float kInstructionsAtWorst = 90;
// Machines differ by about this in what they make of a latency.
constexpr float kSlowOverUsual = 1.25F;
// A step to a new page also takes a walk, several of which overlap.
constexpr float kScannedPageCycles = 14;
constexpr std::uint32_t kPageBytes = 4096;
// A line that is written must also go back to memory.
constexpr float kWrittenOverRead = 1.25F;
// A core runs faster than the clock that times the lines.
constexpr float kClockTicksInCycle = 0.75F;
constexpr float kInstructionsInCycle = 4;
// Even from L2 a line takes this, and that is no wait.
constexpr float kLineFromL2Cycles = 1.5F;

float work_of(const perfdata::StallEvidence& evidence, std::uint32_t step) {
  if (evidence.scan.work != 0) {
    return work_cycles_of(evidence.scan);
  }
  const float visits = std::max(kLineOffsets / static_cast<float>(std::max(step, 1U)), 1.0F);
  return visits * std::max(static_cast<float>(evidence.interval) / kInstructionsInCycle, 1.0F);
}

// The two overlap, but not perfectly, since the prefetcher starts afresh at each page.
float wait_if_overlapped(float line, float work) { return 1 - work / std::hypot(line, work); }

float cycles_of(std::uint16_t rehearsed_time) {
  return static_cast<float>(rehearsed_time) / abi::ScanDetail::kTimeInClockTick;
}

float usual_latency(float latency) {
  return latency != 0 ? std::min(latency, kLongestScanLatency) : kLongestScanLatency;
}

// `from_ram` is what calibration took for a thousand such lines, or zero.
float line_cycles_of(float latency, std::uint64_t from_ram, float over_dense,
                     const perfdata::LevelTimes& machine) {
  const float estimate =
      over_dense * (kScannedLineCycles + usual_latency(latency) / kOverlappedInScan);
  if (from_ram == 0) {
    return estimate;
  }
  const float measured = static_cast<float>(from_ram) / 1000;
  const bool is_cached = latency != 0 && latency <= static_cast<float>(machine.l3_limit);
  return is_cached ? std::min(estimate, measured) : measured;
}

}  // namespace

float work_cycles_of(const abi::ScanDetail& detail) {
  return kClockTicksInCycle * static_cast<float>(detail.work) / abi::ScanDetail::kWorkInCycle;
}

float scanned_line_cycles(float latency, const perfdata::LevelTimes& machine) {
  return line_cycles_of(latency, machine.dense_scan, 1, machine);
}

Scan Scan::of(const perfdata::StallEvidence& evidence, const perfdata::LevelTimes& machine) {
  const auto step = static_cast<std::uint32_t>(std::llabs(evidence.stride));
  const auto latency = static_cast<float>(evidence.line_cycles);
  Scan scan{.line_cycles = step > kLineOffsets ? line_cycles_of(latency, machine.skipping_scan,
                                                                kSkippingOverDense, machine)
                                               : scanned_line_cycles(latency, machine),
            .work_cycles = std::max(work_of(evidence, step), kLineFromL2Cycles),
            .rehearsed_line_cycles = cycles_of(evidence.scan.line_time),
            .rehearsed_hit_cycles = cycles_of(evidence.scan.hit_time),
            .step = step,
            .code_before = evidence.scan.code_before,
            .code_after = evidence.scan.code_after,
            .stores = (abi::DataSource::unpack(evidence.data_src).op & abi::kOpStore) != 0};
  if (step >= kPageBytes) {
    scan.line_cycles += kScannedPageCycles;
  } else if (scan.stores) {
    scan.line_cycles *= kWrittenOverRead;
  }
  const float unprefetched =
      usual_latency(latency) * static_cast<float>(evidence.interval) / kInstructionsAtWorst;
  scan.slow_line_cycles = step > kLineOffsets ? std::max(scan.line_cycles, unprefetched)
                                              : kSlowOverUsual * scan.line_cycles;
  return scan;
}

float Scan::least_wait() const {
  return was_rehearsed() ? std::max(1 - rehearsed_hit_cycles / rehearsed_line_cycles, 0.0F)
                         : wait_if_overlapped(line_cycles, work_cycles);
}

float Scan::most_wait() const {
  if (was_rehearsed()) {
    return least_wait();
  }
  return step > kLineOffsets ? slow_line_cycles / (slow_line_cycles + work_cycles)
                             : wait_if_overlapped(slow_line_cycles, work_cycles);
}

}  // namespace memprof::access
