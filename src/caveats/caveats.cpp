#include "memprof/caveats/caveats.h"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/caveats/command_run.h"
#include "memprof/caveats/losses.h"
#include "memprof/caveats/probe.h"

namespace memprof::caveats {
namespace {

constexpr std::size_t kUnsampledProgramsNamed = 20;

void add_warning(Caveats& caveats, std::string_view id, std::string text) {
  caveats.push_back({id, Severity::kWarning, std::move(text)});
}

void add_clause(Caveats& caveats, std::string_view id, std::optional<std::string> clause) {
  if (clause) {
    clause->front() = static_cast<char>(std::toupper(clause->front()));
    add_warning(caveats, id, *clause + '.');
  }
}

void add_unsampled_programs(Caveats& caveats, const access::Profile& profile) {
  const perfdata::ProbeNotes& notes = profile.history().notes.probe;
  const std::vector<std::string> clauses = unsampled_clauses(notes, kUnsampledProgramsNamed);
  if (clauses.empty()) {
    return;
  }
  // The other backends sample a program that has no agent, and miss only its allocations.
  const bool is_missed = profile.has_bursts();
  const std::string_view id = is_missed ? "unsampled_programs" : "untracked_programs";
  const std::string_view lead = is_missed ? "Not sampled" : "No allocations tracked";
  const std::size_t others = unsampled_clauses(notes, SIZE_MAX).size() - 1;
  caveats.push_back(
      {id, is_missed ? Severity::kWarning : Severity::kNote,
       fmt::format("{}: {}{}.", lead, clauses.front(),
                   others == 0 ? "" : fmt::format("; and {}", counted(others, "other program")))});
  for (const std::string& clause : std::span(clauses).subspan(1)) {
    caveats.push_back({id, Severity::kNote, fmt::format("{}: {}.", lead, clause)});
  }
}

}  // namespace

Caveats loss_caveats(const access::Profile& profile, const access::SampleCounts& counts) {
  const perfdata::CommandRun& run = profile.history().notes.counts.command;
  Caveats caveats;
  add_clause(caveats, "failed_run", ending_clause(run));
  add_clause(caveats, "unsampled_cpu_time", unticked_clause(run));
  for (const std::string& clause : agent_loss_clauses(profile.history().notes.probe.bursts)) {
    add_clause(caveats, "untimed_code", clause);
  }
  std::ranges::move(kernel_loss_caveats(profile.history().losses, counts.broken_spe_records),
                    std::back_inserter(caveats));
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
                    const query::SortKeys& unsplit) {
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
    add_warning(caveats, "unknown_keys",
                fmt::format("Not known: {}, because {}.", fmt::join(keys, ", "), reason));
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

}  // namespace memprof::caveats
