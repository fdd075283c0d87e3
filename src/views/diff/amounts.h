#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/query/analysis.h"
#include "memprof/query/sort_key.h"

namespace memprof::diff {

enum class Unit : std::uint8_t {
  kNanoseconds,  // of CPU time
  kCycles,       // of latency
  kEvents,       // where the samples carry neither
};

// The best that both recordings have for a table by these keys. They sampled the same thing. Makes
// a pass over the samples if it takes one to tell.
Unit common_unit(query::Analysis& before, query::Analysis& after, const query::SortKeys& keys);

// What each sample of a recording stands for, in one unit. Threads may share it.
class Amounts {
 public:
  Amounts(const access::Profile& profile, Unit unit);

  // Zero for a sample that does not count.
  std::uint64_t of(const access::Access& access) const;
  // Those that cannot be added to the first.
  const std::vector<std::string>& events_left_out() const { return events_left_out_; }

 private:
  struct Event {
    bool counts = false;
    std::uint64_t fixed_period = 1;
  };

  Unit unit_;
  std::vector<Event> events_;
  std::vector<std::string> events_left_out_;
};

}  // namespace memprof::diff
