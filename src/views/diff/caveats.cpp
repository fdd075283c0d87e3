#include "caveats.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/error.h"
#include "memprof/caveats/probe.h"
#include "memprof/caveats/provenance.h"

namespace memprof::diff {
namespace {

constexpr std::size_t kUnsampledProgramsNamed = 5;

bool differs_between_runs(const query::SortKey* key) {
  using enum query::ValueKind;
  return key->kind == kAddress || key->kind == kVirtualAddress || key->kind == kTime ||
         key->topic == query::Topic::kTaskId;
}

}  // namespace

table::Caveats warnings_of(const Side& side, const query::SortKeys& keys) {
  table::Caveats warnings;
  const auto add = [&](std::string_view id, const std::optional<std::string>& clause) {
    if (clause) {
      add_warning(warnings, id, side, *clause);
    }
  };
  for (const std::string& clause : side.analysis.profile().warnings()) {
    add("damaged_file", clause);
  }
  for (const std::string& clause : side.analysis.name_warnings()) {
    add("missing_names", clause);
  }
  const perfdata::Notes& notes = side.notes();
  if (side.analysis.profile().has_bursts()) {
    for (const auto& clause : caveats::unsampled_clauses(notes.probe, kUnsampledProgramsNamed)) {
      add(clause.caveat_id(), clause.under_probe());
    }
  }
  if (side.analysis.profile().has_bursts() && std::ranges::any_of(keys, is_about_levels)) {
    add("cold_caches", caveats::cold_bursts_clause(notes.probe.bursts));
  }
  add("failed_run", caveats::ending_clause(notes.counts.command));
  add("unsampled_cpu_time", caveats::unticked_clause(notes.counts.command, notes.probe));
  const perfdata::Losses& losses = side.analysis.profile().history().losses;
  if (losses.samples() != 0) {
    add("lost_samples", fmt::format("{} lost samples, so its amounts may be {:.1f}% too low",
                                    side.name(), 100 * side.costs.lost_share));
  }
  if (losses[perfdata::LossCause::kThrottled] != 0) {
    add("throttled",
        side.name() + " was throttled, so its amounts are too low: record with a lower -F");
  }
  return warnings;
}

void add_warning(table::Caveats& warnings, std::string_view id, const Side& side,
                 const std::string& clause) {
  warnings.push_back({id, table::Severity::kWarning,
                      clause.starts_with(side.name()) ? clause : side.name() + ": " + clause});
}

table::Caveats warnings_of(const Side& before, const Side& after, const query::SortKeys& keys) {
  table::Caveats warnings;
  const auto add = [&](std::string_view id, std::string text) {
    warnings.push_back({id, table::Severity::kWarning, std::move(text)});
  };
  if (before.recording().settings() && after.recording().settings() &&
      before.recording().settings()->notes_stalls != after.recording().settings()->notes_stalls) {
    add("older_wait",
        "one recording is by memprof 0.1.0, whose wait lacks page faults and rare misses: compare "
        "their CPU time, and not their wait");
  }
  if (const auto& left_out = before.costs.events_left_out; !left_out.empty()) {
    add("events_left_out",
        fmt::format("only the first event is compared, not {}", fmt::join(left_out, ", ")));
  }
  if (const auto key = std::ranges::find_if(keys, differs_between_runs); key != keys.end()) {
    add("unstable_keys",
        fmt::format(
            "the values of {} differ between runs, so few rows will match: try --sort=object,field",
            (*key)->name));
  }
  if (const auto key = std::ranges::find_if(keys, &query::SortKey::is_never_borrowed);
      key != keys.end() && before.analysis.profile().has_bursts()) {
    add("unsplit_wait",
        fmt::format("CPU time cannot be divided by {}: try --sort=mem", (*key)->name));
  }
  const std::string& old_cpu = before.recording().features().cpu_description;
  const std::string& new_cpu = after.recording().features().cpu_description;
  if (!old_cpu.empty() && !new_cpu.empty() && old_cpu != new_cpu) {
    add("different_processors",
        fmt::format("the recordings are from different processors: {} and {}", old_cpu, new_cpu));
  }
  return warnings;
}

Error no_samples_error(const RecordingCosts& costs) {
  return {fmt::format("{} has no samples to compare", costs.name),
          "record a longer run, or loosen the filters"};
}

void require_whole_runs(const Side& before, const Side& after, std::string_view flag) {
  for (const Side* side : {&before, &after}) {
    if (side->analysis.profile().lacks_its_end()) {
      throw Error(fmt::format("{} cannot judge, because {} lacks its end", flag, side->name()),
                  fmt::format("record or copy it again, or compare without {}", flag));
    }
  }
  const perfdata::CommandRun& old_run = before.notes().counts.command;
  const perfdata::CommandRun& new_run = after.notes().counts.command;
  if (old_run.status && new_run.status && old_run.status != new_run.status) {
    const auto ending = [](const perfdata::CommandRun& run) {
      return run.was_running ? "cut short" : fmt::format("with status {}", run.status.value_or(0));
    };
    throw Error(fmt::format("{} cannot judge, because the runs ended differently: "
                            "{} in {}, and {} in {}",
                            flag, ending(old_run), before.name(), ending(new_run), after.name()),
                fmt::format("record runs that do the same work, or compare without {}", flag));
  }
}

std::optional<Error> lost_names_error(const Side& before, const Side& after,
                                      std::string_view flag) {
  const std::vector<std::string> later = after.analysis.name_warnings();
  for (const std::string& warning : before.analysis.name_warnings()) {
    if (std::ranges::count(later, warning) == 0) {
      return Error(fmt::format("{} cannot judge, because {} has {}", flag, before.name(), warning),
                   "keep the earlier build with its recording, and pass its folder as --symfs");
    }
  }
  return std::nullopt;
}

}  // namespace memprof::diff
