#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "memprof/report/analysis.h"
#include "memprof/report/sort_key.h"

namespace memprof::diff {

enum class Unit : std::uint8_t {
  kNanoseconds,  // of CPU time
  kCycles,       // of latency
  kEvents,       // where the samples carry neither
};

// Makes a pass over the samples if it takes one to tell.
Unit unit_of(report::Analysis& analysis);

// What each sample of a recording stands for. Threads may share it.
class Pricing {
 public:
  // For a table by these keys.
  Pricing(report::Analysis& analysis, Unit unit, const report::SortKeys& keys);

  // Zero for a sample that does not count.
  std::uint64_t price(const access::Access& access) const;
  // Samples with one thread and time are then a single draw.
  bool prices_bursts() const { return prices_bursts_; }
  // Those that cannot be added to the first.
  const std::vector<std::string>& events_left_out() const { return events_left_out_; }

 private:
  struct Event {
    bool counts = false;
    bool is_tick = false;
    std::uint64_t fixed_period = 1;
  };
  // A tick, and the accesses that came with it.
  struct Burst {
    std::uint64_t nanoseconds = 0;
    std::uint64_t latency = 0;
    std::uint64_t nanoseconds_to_share = 0;
    bool has_accesses = false;
    bool lost_address = false;  // its tick may be on an access, and does not say of what
    bool is_shared_out = false;
  };
  using Bursts = std::map<std::pair<std::uint64_t, std::uint32_t>, Burst>;  // by time and thread

  static Bursts sum_bursts(report::Analysis& analysis);
  void share_out_ticks(std::uint64_t ticks_per_burst);
  std::uint64_t price_in_burst(const access::Access& access) const;

  Unit unit_;
  bool prices_bursts_ = false;
  bool needs_levels_ = false;
  std::vector<Event> events_;
  std::vector<std::string> events_left_out_;
  Bursts bursts_;
};

}  // namespace memprof::diff
