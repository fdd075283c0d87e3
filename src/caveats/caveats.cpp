#include "memprof/caveats/caveats.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/text.h"
#include "memprof/caveats/losses.h"
#include "memprof/caveats/probe.h"
#include "memprof/caveats/provenance.h"

namespace memprof::caveats {
namespace {

constexpr std::size_t kUnsampledProgramsNamed = 20;

void add_warning(Caveats& caveats, std::string_view id, std::string text) {
  caveats.push_back({id, Severity::kWarning, std::move(text)});
}

void add_clause(Caveats& caveats, std::string_view id, std::optional<std::string> clause) {
  if (clause) {
    add_warning(caveats, id, capitalized(std::move(*clause)) + '.');
  }
}

void add_unsampled_programs(Caveats& caveats, const access::Profile& profile) {
  const perfdata::ProbeNotes& notes = profile.history().notes.probe;
  const std::vector<UnsampledClause> all = unsampled_clauses(notes, SIZE_MAX);
  std::array<bool, 2> was_named{};  // by has_timer
  for (const UnsampledClause& clause : unsampled_clauses(notes, kUnsampledProgramsNamed)) {
    const bool is_first = !std::exchange(was_named.at(clause.has_timer ? 1 : 0), true);
    const auto alike = static_cast<std::size_t>(
        std::ranges::count(all, clause.has_timer, &UnsampledClause::has_timer));
    const std::string end =
        is_first && alike > 1 ? fmt::format("; and {}.", counted(alike - 1, "other program")) : ".";
    // The other backends sample a program that has no agent, and miss only its allocations.
    if (profile.has_bursts()) {
      caveats.push_back({clause.caveat_id(), is_first ? Severity::kWarning : Severity::kNote,
                         capitalized(clause.under_probe()) + end});
    } else {
      caveats.push_back(
          {"untracked_programs", Severity::kNote, "No allocations tracked: " + clause.text + end});
    }
  }
}

std::string why_heap_is_untracked(const access::Profile& profile) {
  const std::string& stated = profile.history().notes.heap.summary.why_not;
  return !stated.empty()                  ? stated
         : profile.recording().settings() ? "the recording holds no allocations"
                                          : "perf records no allocations";
}

std::string skipped_text(const perfdata::HeapSummary& heap, std::span<const std::string> sites) {
  constexpr std::size_t kMostSitesNamed = 3;
  std::string text = fmt::format(
      "{} of {} were skipped as short-lived or resized, and are named by mapping: record with "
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

Caveats loss_caveats(const access::Profile& profile, const access::SampleCounts& counts) {
  const perfdata::CommandRun& run = profile.history().notes.counts.command;
  Caveats caveats;
  add_clause(caveats, "failed_run", ending_clause(run));
  add_clause(caveats, "unsampled_cpu_time", unticked_clause(run, profile.history().notes.probe));
  for (const std::string& clause : agent_loss_clauses(profile.history().notes.probe.bursts)) {
    add_clause(caveats, "untimed_code", clause);
  }
  std::ranges::move(kernel_loss_caveats(profile.history().losses, counts.broken_spe_records),
                    std::back_inserter(caveats));
  if (counts.invalid_spe_bytes != 0) {
    add_warning(caveats, "trace_gaps",
                fmt::format("The trace is damaged: {} could not be decoded.",
                            counted(counts.invalid_spe_bytes, "byte")));
  }
  if (std::ranges::any_of(profile.events(), [](const access::EventTraits& event) {
        return event.reported && event.lacks_periods;
      })) {
    add_warning(caveats, "no_periods",
                "The kernel varied the period and the samples do not give it, so the shares favour "
                "quiet phases: record with -c, or without --no-period.");
  }
  if (counts.unknown_sources != 0) {
    add_warning(caveats, "unknown_sources",
                fmt::format("This processor gave {} a data source that memprof does not know, so "
                            "the level is the raw code: look it up in the core's reference manual.",
                            counted(counts.unknown_sources, "load")));
  }
  return caveats;
}

Caveats agent_caveats(const access::Profile& profile) {
  Caveats caveats;
  if (profile.has_bursts() && cold_bursts_clause(profile.history().notes.probe.bursts)) {
    add_warning(caveats, "cold_caches",
                "Loads were often timed just after another task had the CPU, so waits for L3 are "
                "uncertain: record on a less busy machine.");
  }
  add_unsampled_programs(caveats, profile);
  return caveats;
}

Caveats key_caveats(const access::Profile& profile, const query::SortKeys& unknown,
                    const query::SortKeys& unsplit, bool has_unread_debug_info) {
  const bool has_only_ticks = profile.has_only_ticks();
  Caveats caveats;
  if (has_only_ticks && std::ranges::any_of(unknown, &query::SortKey::timer_cannot_know)) {
    add_warning(caveats, "no_levels",
                "A timer cannot know cache levels, latency, snoops or TLB results: try "
                "--sort=sym,object, or see 'memprof doctor'.");
  }
  std::map<std::string_view, std::vector<std::string_view>> keys_by_reason;
  for (const query::SortKey* key : unknown) {
    if (!key->why_unknown.empty() && !(has_only_ticks && key->timer_cannot_know())) {
      keys_by_reason[key->why_unknown].push_back(key->name);
    }
  }
  for (const auto& [reason, keys] : keys_by_reason) {
    std::string_view remedy;
    if (reason == query::kNoTypes) {
      remedy = has_unread_debug_info ? " (some is there, but cannot be read)"
                                     : " (build with -g, or install debug symbols)";
    }
    add_warning(caveats, "unknown_keys",
                fmt::format("Not known: {}, because {}{}.", fmt::join(keys, ", "), reason, remedy));
  }
  for (const query::SortKey* key : unsplit) {
    add_warning(caveats, "unsplit_wait",
                fmt::format("The wait cannot be split by {}, which only the sampled accesses have.",
                            key->name));
  }
  return caveats;
}

std::vector<std::string> texts_of(std::span<const Caveat> caveats) {
  std::vector<std::string> texts;
  std::ranges::transform(caveats, std::back_inserter(texts), &Caveat::text);
  return texts;
}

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
                     "itself: link it as a shared library to have objects named. Only jemalloc 5.2 "
                     "and 5.3 are followed there, in a program that is not stripped, and without "
                     "--all-allocations only until that costs 5% of its time.",
                     heap.own_allocators == 1 ? "1 process"
                                              : with_commas(heap.own_allocators) + " processes")});
  }
  if (heap.matched_until != perfdata::kForever) {
    caveats.push_back(
        {"heap_unfinished", Severity::kWarning,
         fmt::format("The recorder {}, so the heap of the last samples is named by mapping.",
                     is_window(profile) ? "had not caught up" : "did not finish")});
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
