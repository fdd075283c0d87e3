#include "memprof/caveats/caveats.h"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/caveats/command_run.h"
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

void add_trace_losses(Caveats& caveats, const access::Losses& losses,
                      const access::SampleCounts& counts) {
  std::vector<std::string> parts;
  const auto add = [&](std::uint64_t count, std::string_view phrase) {
    if (count != 0) {
      parts.push_back(fmt::format("{} {}", with_commas(count), phrase));
    }
  };
  add(losses.truncated_traces, "gaps from a full buffer (record with a larger -m)");
  add(losses.trace_collisions, "stretches with colliding samples (record with a larger -c)");
  add(counts.broken_spe_records, "incomplete records");
  if (!parts.empty()) {
    add_warning(caveats, "trace_gaps", fmt::format("The trace has {}.", fmt::join(parts, ", ")));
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
  const access::Losses& losses = profile.history().losses;
  const perfdata::CommandRun& run = profile.history().notes.counts.command;
  Caveats caveats;
  add_clause(caveats, "failed_run", ending_clause(run));
  add_clause(caveats, "unsampled_cpu_time", unticked_clause(run));
  for (const std::string& clause : agent_loss_clauses(profile.history().notes.probe.bursts)) {
    add_clause(caveats, "untimed_code", clause);
  }
  if (losses.in_full_rings != 0) {
    add_warning(caveats, "lost_samples",
                fmt::format("{} {} lost in full buffers, which can skew the shares: record with a "
                            "larger -m or a lower -F.",
                            counted(losses.in_full_rings, "sample"),
                            losses.in_full_rings == 1 ? "was" : "were"));
  }
  if (const std::uint64_t dropped = losses.samples() - losses.in_full_rings; dropped != 0) {
    add_warning(caveats, "dropped_samples",
                fmt::format("The kernel or the processor dropped {} though the buffers had room: "
                            "record with a lower -F or a higher -c.",
                            counted(dropped, "sample")));
  }
  if (losses.throttles != 0) {
    add_warning(caveats, "throttled",
                fmt::format("The kernel throttled sampling {}: record with a lower -F.",
                            counted(losses.throttles, "time")));
  }
  add_trace_losses(caveats, losses, counts);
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
