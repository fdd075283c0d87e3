#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/query/sort_key.h"

namespace memprof::diff {

enum class CostUnit : std::uint8_t {
  kNanoseconds,  // of CPU time
  kCycles,       // of latency
  kEvents,       // where the samples carry neither
};

// The best that both recordings may have for a table by these keys. They sampled the same thing.
// If it is kCycles, only the samples can tell whether they have latencies.
CostUnit best_unit(const access::Profile& before, const access::Profile& after,
                   const query::SortKeys& keys);

// What each sample of a recording stands for, in one unit. Threads may share it.
class AmountRule {
 public:
  AmountRule(const access::Profile& profile, CostUnit unit);

  // Zero for a sample that does not count.
  std::uint64_t of(const access::Access& access) const;
  // Those that cannot be added to the first.
  const std::vector<std::string>& events_left_out() const { return events_left_out_; }

 private:
  struct EventRule {
    bool counts = false;
    std::uint64_t fixed_period = 1;
  };

  CostUnit unit_;
  std::vector<EventRule> events_;
  std::vector<std::string> events_left_out_;
};

}  // namespace memprof::diff
