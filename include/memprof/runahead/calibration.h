#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "memprof/runahead/levels.h"

namespace memprof::runahead {

// The longest latency of each level, in cycles of the time-stamp counter. They never decrease, and
// a level whose limit equals the one before it is never given.
struct Thresholds {
  std::uint32_t l2 = 0;
  std::uint32_t l2_or_l3 = 0;
  std::uint32_t l3 = 0;
  std::uint32_t l3_or_ram = 0;
  std::uint32_t ram = 0;  // Anything slower was interrupted or took a page fault: it has no time.
};

// What one trial found, or many together.
struct LevelCycles {
  Thresholds thresholds;
  std::uint32_t l2_cycles = 0;  // The median latencies that the thresholds come from.
  std::uint32_t l3_cycles = 0;
  std::uint32_t ram_cycles = 0;
};

// What a thousand lines from RAM take, to a loop that does nothing but scan them. Latency does not
// tell this: cores differ threefold in how many lines they have on their way.
struct ScanTimes {
  std::uint32_t dense = 0;
  std::uint32_t skipping = 0;  // by four lines at a time
};

// AMD's time-stamp counter moves once in 10 ns, which is all that separates L2 from L3.
enum class Clock : std::uint8_t { kFine, kCoarse };

// What CPUID says, asked once because the instruction traps in a guest.
struct CpuFeatures {
  std::uint16_t opmask_offset = 0;  // These three in a signal's XSAVE area; zero without AVX-512.
  std::uint16_t zmm_upper_offset = 0;
  std::uint16_t zmm_high_offset = 0;
  bool has_sse42 = false;
  bool has_fma = false;
  bool has_aes = false;
  bool reads_segment_bases = false;
  bool has_small_window = false;  // At most 256 instructions are in flight.
};

// The recorder measures it, and every agent copies it from the shared memory.
struct Calibration {
  LevelCycles levels;
  std::uint32_t cycles_per_microsecond = 0;
  std::uint32_t locked_hit_cycles = 0;
  Clock clock = Clock::kFine;
  bool can_time_page_walks = false;  // A prefetch waits for the TLB, and not for its line.
  CpuFeatures cpu;
};

CpuFeatures read_cpu_features();

// Times loads from each level of this machine. It maps memory and calls libc, so it is for the
// recorder. One trial takes a millisecond or so, all of which a neighbour on the core can spoil. So
// it makes several at first, and should be asked for more while the program runs.
class Calibrator {
 public:
  Calibrator();
  Calibrator(const Calibrator&) = delete;
  Calibrator& operator=(const Calibrator&) = delete;
  ~Calibrator();

  void add_trial();
  // Empty where RAM cannot be told from a cache hit, as under an emulator.
  std::optional<Calibration> result() const;
  // Zero until there is a result.
  ScanTimes scan_times() const;

 private:
  struct State;
  std::unique_ptr<State> state_;  // null where the clock may not be read
};

}  // namespace memprof::runahead
