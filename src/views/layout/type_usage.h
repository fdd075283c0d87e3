#pragma once

#include <bitset>
#include <cstdint>
#include <deque>
#include <vector>

#include "memprof/access/wait.h"
#include "memprof/query/field_keys.h"
#include "memprof/views/view.h"
#include "summary/cost.h"

namespace memprof::views {

inline constexpr std::size_t kLongestCacheLine = 256;

struct AccessCounts {
  Cost cost;
  access::WaitSum wait;     // for its causes
  std::uint64_t loads = 0;  // an access that does both counts in both
  std::uint64_t stores = 0;
  query::Distribution distribution;

  void add(const AccessCounts& other);
};

// The accesses to one struct or union, wherever it is nested.
struct TypeUsage {
  struct Spot {
    std::uint64_t offset;
    std::uint32_t width;
    const AccessCounts* counts;
  };

  const types::Type* type = nullptr;
  std::vector<Spot> spots;
  Cost cost;
  Cost as_named;  // those for which the key `type` gives this type
  // The distances from the start of a cache line at which its objects were seen to start.
  std::bitset<kLongestCacheLine> line_offsets;
};

// Every type of a recording that was sampled or waited for.
struct TypeUsages {
  std::vector<TypeUsage> types;  // the costliest first
  access::Measure measure = access::Measure::kLatency;
  std::uint64_t line_size = 0;
  Cost all;
  access::WaitSum wait;  // of all
  query::TypingCounts typing;

  std::deque<AccessCounts> counts;  // that the spots point to
};

void collect_type_usages(Query& query, TypeUsages& usages);

}  // namespace memprof::views
