#include "memprof/caveats/heap.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/caveats/losses.h"

namespace memprof::caveats {
namespace {

std::string why_heap_is_untracked(const access::Profile& profile) {
  const std::string& stated = profile.history().notes.heap.summary.why_not;
  return !stated.empty()                  ? stated
         : profile.recording().settings() ? "the recording holds no allocations"
                                          : "perf records no allocations";
}

std::string skipped_text(const perfdata::HeapSummary& heap, std::span<const std::string> sites) {
  constexpr std::size_t kMostSitesNamed = 3;
  std::string text = fmt::format(
      "{} of {} were skipped as short-lived, and are named by mapping: record with "
      "--all-allocations to name them.",
      with_commas(heap.skipped_allocations), counted(heap.allocations, "allocation"));
  if (!sites.empty()) {
    const std::size_t named = std::min(sites.size(), kMostSitesNamed);
    text += fmt::format(
        " These may cost more than is shown: {}{}.", fmt::join(sites.first(named), "; "),
        named < sites.size() ? fmt::format("; and {} more", sites.size() - named) : "");
  }
  return text;
}

}  // namespace

Caveats heap_name_caveats(const access::Profile& profile,
                          std::span<const std::string> partly_followed_sites) {
  const perfdata::HeapSummary& heap = profile.history().notes.heap.summary;
  if (!heap.tracked) {
    return {{"heap_untracked", Severity::kWarning,
             fmt::format("Heap is named by mapping, because {}.", why_heap_is_untracked(profile))}};
  }
  Caveats caveats;
  if (heap.skipped_allocations != 0) {
    caveats.push_back({"heap_allocations_skipped", Severity::kWarning,
                       skipped_text(heap, partly_followed_sites)});
  }
  std::ranges::move(loss_caveat(perfdata::LossCause::kHeapRecord, heap.dropped_records),
                    std::back_inserter(caveats));
  if (heap.own_allocators != 0) {
    caveats.push_back(
        {"heap_own_allocator", Severity::kWarning,
         fmt::format("Heap is named by mapping in {} with an allocator linked into the program "
                     "itself: link it "
                     "as a shared library to have objects named.",
                     heap.own_allocators == 1 ? "1 process"
                                              : with_commas(heap.own_allocators) + " processes")});
  }
  if (heap.matched_until != perfdata::kForever) {
    caveats.push_back(
        {"heap_unfinished", Severity::kWarning,
         "The recorder did not finish, so the heap of the last samples is named by mapping."});
  }
  return caveats;
}

Caveats heap_cost_caveats(const access::Profile& profile) {
  return loss_caveat(perfdata::LossCause::kInAgent,
                     profile.history().notes.heap.summary.agent_samples);
}

std::vector<table::Field> heap_fields(const access::Profile& profile) {
  const perfdata::HeapSummary& heap = profile.history().notes.heap.summary;
  return {{"heap.tracked", heap.tracked},
          {"heap.why_not", heap.tracked ? table::Cell() : why_heap_is_untracked(profile)},
          {"heap.allocations", heap.allocations},
          {"heap.skipped_allocations", heap.skipped_allocations},
          {"heap.dropped_records", heap.dropped_records},
          {"heap.agent_samples", heap.agent_samples},
          {"heap.own_allocators", heap.own_allocators}};
}

}  // namespace memprof::caveats
