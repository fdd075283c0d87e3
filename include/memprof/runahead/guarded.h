#pragma once

#include <cstdint>

// The only instructions in a burst or a signal's delivery that may fault. As with the kernel's
// exception table, resume_after_fault makes the one that faulted return a failure.
namespace memprof::runahead {

inline constexpr std::uint64_t kLineBytes = 64;
inline constexpr std::uint64_t kPageBytes = 4096;

struct Guarded {
  std::uint64_t value;
  bool ok;
};

// What memprof_time_scan does with each value that it loads.
struct ScanWork {
  static constexpr std::uint32_t kOwn =
      8;  // The loop alone takes as long as this many instructions.
  static constexpr std::uint32_t kMostChained = 64;
  static constexpr std::uint32_t kMostOthers = 512;

  std::uint32_t chained;  // Multiplications, each of which needs the one before.
  std::uint32_t others;   // Additions, which need only the value.
};

extern "C" {
#pragma GCC visibility push(hidden)
Guarded memprof_read_word(std::uint64_t address);
Guarded memprof_copy_16(std::uint64_t address, void* destination);
Guarded memprof_copy_bytes(std::uint64_t to, std::uint64_t from, std::uint64_t bytes);
// A program can make RDTSC fault, with PR_SET_TSC.
Guarded memprof_read_clock();
// These two give cycles, the clock's own cost included. A prefetch waits only for its page walk.
Guarded memprof_time_load(std::uint64_t address);
Guarded memprof_time_prefetch(std::uint64_t address);
// The same from the mean of eight readings on each side. These fall at different points of a coarse
// clock's step, so their mean is several times finer than it.
Guarded memprof_average_load(std::uint64_t address);
Guarded memprof_average_prefetch(std::uint64_t address);
// The cycles for a loop that loads `count` bytes, `step` apart. It must load at least one.
Guarded memprof_time_scan(std::uint64_t address, std::int64_t step, std::uint64_t count,
                          ScanWork work);
// The same, but the work does not need the values, as none needs a store.
Guarded memprof_time_unused_scan(std::uint64_t address, std::int64_t step, std::uint64_t count,
                                 ScanWork work);
#pragma GCC visibility pop
}

// Takes the line from every other core, as a store would, but changes nothing and cannot fault.
inline void claim_line(std::uint64_t address) { asm volatile("prefetchw (%0)" : : "r"(address)); }

// No later load starts, even on a mispredicted path, until everything before has finished.
inline void stop_speculation() { asm volatile("lfence" : : : "memory"); }

}  // namespace memprof::runahead
