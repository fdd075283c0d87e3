#pragma once

#include <cstdint>

// The only instructions that touch the program's memory, or that can fault for any other reason.
// resume_after_fault makes the one that faulted return a failure.
namespace memprof::runahead {

inline constexpr std::uint64_t kLineBytes = 64;
inline constexpr std::uint64_t kPageBytes = 4096;

struct Guarded {
  std::uint64_t value;
  bool ok;
};

extern "C" {
[[gnu::visibility("hidden")]] Guarded memprof_read_word(std::uint64_t address);
[[gnu::visibility("hidden")]] Guarded memprof_copy_16(std::uint64_t address, void* destination);
// A program can make RDTSC fault, with PR_SET_TSC.
[[gnu::visibility("hidden")]] Guarded memprof_read_clock();
// These two give ticks, the clock's own cost included. A prefetch waits only for its page walk.
[[gnu::visibility("hidden")]] Guarded memprof_time_load(std::uint64_t address);
[[gnu::visibility("hidden")]] Guarded memprof_time_prefetch(std::uint64_t address);
// The same from the mean of eight readings on each side. These fall at different points of a coarse
// clock's step, so their mean is several times finer than it.
[[gnu::visibility("hidden")]] Guarded memprof_average_load(std::uint64_t address);
[[gnu::visibility("hidden")]] Guarded memprof_average_prefetch(std::uint64_t address);
}

// Takes the line from every other core, as a store would, but changes nothing and cannot fault.
inline void claim_line(std::uint64_t address) { asm volatile("prefetchw (%0)" : : "r"(address)); }

// No later load starts, even on a mispredicted path, until everything before has finished.
inline void stop_speculation() { asm volatile("lfence" : : : "memory"); }

}  // namespace memprof::runahead
