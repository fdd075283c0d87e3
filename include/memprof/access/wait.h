#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "memprof/access/access.h"

// Wait is the CPU time that a thread spends stalled on memory beyond its core's own caches.
// docs/internals/wait.md has the method.
namespace memprof::access {

// What Access::amount is.
enum class Measure : std::uint8_t {
  kWait,       // in nanoseconds
  kWaitBound,  // the same, but a tick on an access counts whole where no level is known
  kLatency,    // there are no ticks: latency times period, which is zero if there is no latency
};

struct CauseName {
  std::string_view key;   // in JSON
  std::string_view text;  // for people
};

// By Cause.
inline constexpr std::array<CauseName, kCauseCount> kCauseNames{{
    {"l3", "L3"},
    {"ram", "RAM"},
    {"remote", "remote"},
    {"other_core", "other core"},
    {"bandwidth", "bandwidth"},
    {"tlb", "TLB"},
    {"page_fault", "page faults"},
    {"unknown", "unknown"},
}};

// `cause` is not kNone.
constexpr const CauseName& name_of(Cause cause) {
  return kCauseNames.at(static_cast<std::size_t>(cause));
}

// The ticks of a row, or of a whole recording. Sums do not depend on order.
struct WaitSum {
  std::uint64_t cpu_ns = 0;
  std::uint64_t wait_ns = 0;
  std::uint64_t ticks = 0;
  std::uint64_t waiting_ticks = 0;
  std::uint64_t squares_us2 = 0;  // of each tick's wait, in microseconds
  std::uint64_t unjudged_ns = 0;
  std::uint64_t from_timer_ns = 0;  // of cpu_ns, where the timer stood in for the probe
  std::array<std::uint64_t, kCauseCount> causes{};  // they add up to wait_ns

  // Anything but a clock's sample changes nothing.
  void add(const Access& access);
  void add(const WaitSum& other);

  // The half-width of a 95% interval for wait_ns. `whole` holds all the ticks that were looked at.
  std::uint64_t error_ns(const WaitSum& whole) const;
  // The same for `part_ns` of this wait, where this holds all the ticks.
  std::uint64_t error_of_part_ns(std::uint64_t part_ns) const;
  // kNone if there is no wait.
  Cause largest_cause() const;
};

enum class WaitVerdict : std::uint8_t {
  kWaits,
  kNotMemory,
  kTooShort,  // to tell those two apart
  kUnsure,    // little wait was seen in a long run, but much could not be judged
};

// With fewer, a wide error is put down to the shortness of the run. Nor is anything ruled out,
// since so few bursts can miss a cause altogether.
inline constexpr std::uint64_t kEnoughTicks = 100;

WaitVerdict judge_wait(const access::WaitSum& all);

}  // namespace memprof::access
