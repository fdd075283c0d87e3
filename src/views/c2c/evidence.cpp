#include "evidence.h"

#include <algorithm>
#include <atomic>

namespace memprof::c2c {

std::uint64_t count_filtered(query::Analysis& analysis, std::uint64_t filtered,
                             std::uint64_t uncounted) {
  access::Profile& profile = analysis.profile();
  if (filtered == 0 || !profile.has_ticks() || profile.has_bursts()) {
    return filtered;
  }
  const EvidenceRule rule(profile);
  std::atomic<std::uint64_t> all_uncounted = 0;
  profile.for_each_batch(analysis.workers(), [&](unsigned /*worker*/, access::Batch batch) {
    all_uncounted += static_cast<std::uint64_t>(std::ranges::count_if(
        batch, [&](const access::Access& access) { return !rule.counts(access); }));
  });
  return filtered + uncounted - all_uncounted;
}

}  // namespace memprof::c2c
