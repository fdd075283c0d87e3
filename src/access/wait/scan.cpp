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
// Prefetchers seldom follow a longer step. Lines that are a multiple of it apart share few sets.
constexpr std::uint32_t kLongestFollowedStep = 1024;
// A line that is written must also go back to memory.
constexpr float kWrittenOverRead = 1.25F;
// A core runs faster than the clock that times the lines.
constexpr float kClockTicksInCycle = 0.75F;
constexpr float kInstructionsInCycle = 4;
// Even from L2 a line takes this, and that is no wait.
constexpr float kLineFromL2Cycles = 1.5F;

float work_of(const perfdata::StallEvidence& evidence, std::uint32_t step) {
  if (evidence.scan.work != 0) {
    return kClockTicksInCycle * static_cast<float>(evidence.scan.work) /
           abi::ScanDetail::kWorkInCycle;
  }
  const float visits = std::max(kLineOffsets / static_cast<float>(std::max(step, 1U)), 1.0F);
  return visits * std::max(static_cast<float>(evidence.interval) / kInstructionsInCycle, 1.0F);
}

// The two overlap, but not perfectly, since the prefetcher starts afresh at each page.
float wait_if_overlapped(float line, float work) { return 1 - work / std::hypot(line, work); }

float ramp(float value, float at_zero, float at_one) {
  return std::clamp((value - at_zero) / (at_one - at_zero), 0.0F, 1.0F);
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
            .cached_share = static_cast<float>(evidence.scan.cached) /
                            static_cast<float>(std::max(evidence.executions, 1U)),
            .step = step,
            .code_before = static_cast<std::uint16_t>(evidence.scan.code_before),
            .code_after = static_cast<std::uint16_t>(evidence.scan.code_after),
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

float Scan::least_wait() const { return wait_if_overlapped(line_cycles, work_cycles); }

float Scan::most_wait() const {
  return step > kLineOffsets ? slow_line_cycles / (slow_line_cycles + work_cycles)
                             : wait_if_overlapped(slow_line_cycles, work_cycles);
}

bool Scan::could_be_cached_column(std::uint64_t rows) const {
  constexpr std::uint64_t kMostCachedRows = 4096;
  return step > kLongestFollowedStep && step % kLongestFollowedStep != 0 && rows <= kMostCachedRows;
}

// As a column grows, its lines first leave L2 for L3, which costs little. Only when most have gone
// do its pages leave the TLB. The tick itself evicts some of any column.
//
// However short it is, one walk in every few moves on to new lines. Those cost little only while
// the whole matrix is cached.
void Scan::discount_cached(float share, std::uint64_t rows) {
  constexpr float kHitsIfInL2 = 0.9F;
  constexpr float kHitsIfInL3 = 0.6F;
  constexpr float kHitsIfGone = 0.2F;
  constexpr float kLineFromL3Cycles = 1.8F;
  constexpr float kColumnsInLine = 8;
  constexpr float kCachedMatrixBytes = 4.0F * (1 << 20);
  constexpr float kUncachedMatrixBytes = 32.0F * (1 << 20);
  const float new_lines =
      ramp(static_cast<float>(rows * step), kCachedMatrixBytes, kUncachedMatrixBytes) /
      kColumnsInLine;
  for (float* const cycles : {&line_cycles, &slow_line_cycles}) {
    *cycles = std::lerp(kLineFromL3Cycles * ramp(share, kHitsIfInL2, kHitsIfInL3), *cycles,
                        std::max(ramp(share, kHitsIfInL3, kHitsIfGone), new_lines));
  }
}

}  // namespace memprof::access
