#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "memprof/access/name_pool.h"
#include "memprof/report/group_table.h"
#include "memprof/table/page.h"

namespace memprof::report {

// One event's latencies, by level. Bins are coarser than a Distribution's, and evenly spaced on a
// logarithmic axis, so that the heights of their bars can be compared.
class LatencyBins {
 public:
  // `latency` is not zero.
  void add(access::NameId level, std::uint64_t latency);
  void merge(const LatencyBins& other);

  std::uint64_t samples() const;
  // There must be samples. The unit is left to the caller.
  table::Histogram histogram(const access::NamePool& names) const;

 private:
  std::map<access::NameId, std::vector<Totals>> bins_by_level_;
};

}  // namespace memprof::report
