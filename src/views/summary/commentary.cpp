#include "summary/commentary.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/text.h"
#include "memprof/caveats/caveats.h"
#include "memprof/caveats/probe.h"
#include "memprof/decode/timer_gaps.h"
#include "memprof/query/ranking.h"
#include "memprof/views/report.h"
#include "summary/verdict.h"

namespace memprof::views {
namespace {

using Sentences = std::vector<std::string>;

void add_count(Sentences& parts, std::uint64_t count, std::string_view phrase) {
  if (count != 0) {
    parts.push_back(fmt::format("{} {}", with_commas(count), phrase));
  }
}

std::string count_sentence(const access::Profile& profile, const query::QueryCounts& counts,
                           const Findings& findings) {
  Sentences left_out;
  add_count(left_out, counts.not_memory, "not on a memory access");
  add_count(left_out, counts.filtered, "by the filters");
  add_count(left_out, counts.unknown_event, "of an event that the file does not describe");
  const std::uint64_t lost =
      profile.history().losses.samples() + profile.history().notes.probe.bursts.unnamed_accesses;
  const std::string taken = fmt::format("{}, {} lost.", counted(counts.taken(), "sample"),
                                        lost == 0 ? "none" : "and " + with_commas(lost));
  return left_out.empty() ? taken
                          : fmt::format("{} The tables hold {}. Left out: {}.", taken,
                                        with_commas(findings.samples), fmt::join(left_out, ", "));
}

void add_probe_fields(std::vector<table::Field>& fields, const access::Profile& profile) {
  const auto add = [&](const std::vector<table::Field>& more) {
    fields.insert(fields.end(), more.begin(), more.end());
  };
  const perfdata::ProbeNotes& notes = profile.history().notes.probe;
  add(caveats::burst_fields(notes.bursts));
  if (const auto times = profile.level_times()) {
    add(caveats::threshold_fields(*times));
  }
  add(caveats::unsampled_fields(notes));
}

void add_latency_notes(Sentences& notes, const access::Profile& profile, const Findings& findings) {
  if (findings.has_latency && profile.has_bursts()) {
    notes.emplace_back(
        "Latency is of each load timed alone, and adds any TLB miss. Loads overlap, so it is not "
        "time. N/A is a store or an untimed load.");
  } else if (findings.has_latency) {
    notes.emplace_back(
        "Latency% is a row's share of latency times period. Mean, p50 and p99 are in cycles.");
    if (std::ranges::any_of(profile.events(), &access::EventTraits::times_only_misses)) {
      notes.emplace_back("IBS times only loads that miss L1, so all latency figures are of those.");
    }
  }
  if (findings.period_varies) {
    notes.emplace_back(
        "The period varied, so each sample counts for its own period of events in Events% and in "
        "every other share, mean and percentile.");
  }
  if (findings.has_streaming) {
    notes.emplace_back("Streaming is a scan, whose loads are not timed one by one.");
  }
  if (findings.has_level_split && !profile.has_bursts()) {
    notes.emplace_back("The level columns split a row's accesses by where the data came from.");
  }
  if (findings.has_thin_rows) {
    notes.push_back(thin_rows_note(profile));
  }
}

// The commonest first. A timer's ticks that are on no access are counted elsewhere.
Sentences address_gaps(const access::Profile& profile) {
  const auto& counts = profile.history().notes.counts.no_address;
  std::vector<std::pair<std::uint64_t, std::string_view>> gaps;
  for (const decode::TimerGapName& name : decode::kTimerGapNames) {
    const auto found = counts.find(std::string(name.key));
    if (found != counts.end() &&
        (profile.has_levels() || name.gap != decode::TimerGap::kNotMemory)) {
      gaps.emplace_back(found->second, name.phrase);
    }
  }
  std::ranges::sort(gaps, std::greater());
  Sentences parts;
  for (const auto& [count, phrase] : gaps) {
    add_count(parts, count, phrase);
  }
  return parts;
}

// Why ticks lack data addresses of their own. Empty if none does.
std::string missing_address_sentence(const access::Profile& profile) {
  const Sentences gaps = address_gaps(profile);
  if (gaps.empty()) {
    return {};
  }
  return fmt::format(
      "A tick with no address takes one from its instruction's accesses, if there are any. The "
      "whole recording has {}.",
      fmt::join(gaps, "; "));
}

constexpr std::size_t kRowsLookedAt = 12;

}  // namespace

std::vector<table::Field> report_fields(const Query& query) {
  const access::Profile& profile = query.profile();
  const query::QueryCounts& counts = query.counts();
  const std::string backend = caveats::backend_of(profile);
  const access::History& history = profile.history();
  std::vector<table::Field> fields{
      {"backend", backend.empty() ? table::Cell() : backend},
      {"weight_unit", caveats::latency_unit(profile)},
      {"counts.sample_records", counts.sample_records},
      {"counts.not_memory", counts.not_memory},
      {"counts.lost", history.losses.samples()},
      {"counts.filtered", counts.filtered},
      {"counts.unknown_event", counts.unknown_event},
      {"counts.throttles", history.losses[perfdata::LossCause::kThrottled]},
      {"counts.spe_records", counts.spe_records},
      {"counts.spe_incomplete", counts.broken_spe_records},
      {"counts.spe_truncations", history.losses[perfdata::LossCause::kTraceTruncated]},
      {"counts.spe_collisions", history.losses[perfdata::LossCause::kTraceCollision]},
  };
  std::ranges::move(caveats::heap_fields(profile), std::back_inserter(fields));
  for (const auto& [reason, count] : history.notes.counts.no_address) {
    fields.push_back({"no_address." + reason, count});
  }
  if (profile.has_bursts()) {
    add_probe_fields(fields, profile);
  }
  return fields;
}

std::vector<std::string> method_sentences(const Query& query, const Findings& findings) {
  const access::Profile& profile = query.profile();
  Sentences sentences{caveats::describe_origin(profile),
                      count_sentence(profile, query.counts(), findings)};
  if (profile.has_bursts()) {
    sentences.push_back(caveats::levels_sentence(profile.level_times()));
    if (const auto& bursts = profile.history().notes.probe.bursts; bursts.total() != 0) {
      sentences.push_back(caveats::bursts_clause(bursts) + ".");
    }
  }
  return sentences;
}

table::Caveats report_caveats(const Query& query, const Findings& findings) {
  const access::Profile& profile = query.profile();
  const query::QueryCounts& counts = query.counts();
  table::Caveats caveats = caveats::loss_caveats(profile, counts);
  const auto add = [&](table::Caveats more) {
    std::ranges::move(more, std::back_inserter(caveats));
  };
  if (auto text = kernel_time_warning(profile, findings.wait); text && counts.filtered == 0) {
    add({{"kernel_time", table::Severity::kWarning, std::move(*text)}});
  }
  add(caveats::agent_caveats(profile));
  if (findings.samples == 0 && findings.wait.ticks == 0) {
    add({{"no_samples", table::Severity::kWarning,
          counts.filtered != 0
              ? "No sample passes the filters. Without them, --sort=comm,pid,dso,sym or "
                "--sort=cpu,time shows what there is."
          : profile.has_bursts() && !profile.history().notes.probe.unsampled.empty()
              ? "There is nothing to show. --backend timer samples every program."
          : caveats::is_window(profile)
              ? "There is nothing to show: the target was idle, or --window is too short."
              : "There is nothing to show. Record a longer run, or with a higher -F."}});
    return caveats;
  }
  if (caveats::backend_of(profile).empty()) {
    add({{"no_memory_event", table::Severity::kWarning,
          "No event here samples memory accesses, so there are no cache levels or latencies. For "
          "those, use 'memprof record'."}});
  } else if (!profile.has_ticks() && !findings.has_latency) {
    add({{"no_latency", table::Severity::kWarning,
          "These samples carry no latency, so rows are ranked by samples."}});
  } else if (findings.lacks_ticks && counts.filtered != 0) {
    add({{"no_clock_samples", table::Severity::kWarning,
          "No clock sample passes the filters, so the wait is not known."}});
  } else if (findings.lacks_ticks) {
    add({{"no_clock_samples", table::Severity::kWarning,
          fmt::format("There are no clock samples, so the wait is not known. {}",
                      remedy_for_shortness(profile))}});
  } else if (profile.measure(findings.wait) == access::Measure::kWaitBound) {
    add({{"upper_bound", table::Severity::kNote,
          fmt::format("No cache level is known{}, so the wait is an upper bound: all time on "
                      "accesses counts.",
                      profile.has_much_from_timer() ? " where the timer sampled" : "")}});
  }
  if (std::ranges::any_of(profile.events(), &access::EventTraits::picks_by_cycles)) {
    add({{"picked_by_cycles", table::Severity::kNote,
          "IBS counted cycles, so the shares favour the accesses of code that stalls. "
          "ibs_op/cnt_ctl=1/ counts operations, as 'memprof record' does."}});
  }
  add(caveats::key_caveats(profile, findings.unknown_keys, findings.unsplit_keys,
                           !query.analysis().debug_info_warnings().empty()));
  if (findings.names_heap) {
    add(caveats::heap_name_caveats(profile, findings.partly_followed_sites));
  }
  add(caveats::heap_cost_caveats(profile));
  return caveats;
}

std::string thin_rows_note(const access::Profile& profile) {
  if (profile.period_may_vary()) {
    return "* rests on few samples, so its figures are rough.";
  }
  return fmt::format("* rests on fewer than {} {}, so its figures are rough.",
                     query::kFewestTrustedSamples, profile.has_bursts() ? "bursts" : "samples");
}

std::vector<std::string> report_notes(const access::Profile& profile, const Findings& findings) {
  Sentences notes;
  if (findings.explains_wait) {
    notes.emplace_back(
        "Wait is CPU time stalled on memory beyond the core's own caches. Of CPU is its share of "
        "all the CPU time, and +- is that share's 95% error bound.");
    if (std::string why = missing_address_sentence(profile); !why.empty()) {
      notes.push_back(std::move(why));
    }
  }
  add_latency_notes(notes, profile, findings);
  if (findings.has_callers) {
    notes.emplace_back("Under each row are its callers, nearest first, with their parts.");
  }
  if (findings.has_nameless_code) {
    notes.emplace_back(
        "BINARY+0x... is a function with no name, because the binary is stripped: install its "
        "debug symbols.");
  }
  if (findings.has_remainder) {
    notes.emplace_back("--limit N shows more rows, and --limit 0 all.");
  }
  return notes;
}

std::string event_title(const access::EventTraits& event, const RowSums& totals) {
  std::string title = fmt::format("{}: {}", event.name, counted(totals.samples, "sample"));
  if (event.is_tick) {
    return fmt::format("{}, which stand for {} of CPU time", title,
                       table::duration_text(totals.wait.cpu_ns));
  }
  const std::string_view unit = event.in_bursts ? "clock tick" : "cycle";
  if (event.ldlat_cycles) {
    title +=
        fmt::format(" of {} slower than {}", event.ldlat_applies_to_stores ? "accesses" : "loads",
                    counted(*event.ldlat_cycles, unit));
  } else if (event.direction) {
    title += event.direction == abi::AccessTypes::kStores ? " of stores" : " of loads";
  }
  return totals.weight == 0
             ? title
             : fmt::format("{}, with a summed latency of {}", title, counted(totals.weight, unit));
}

void Findings::add_features(const Findings& other) {
  for (const auto feature :
       {&Findings::has_latency, &Findings::has_thin_rows, &Findings::has_level_split,
        &Findings::has_streaming, &Findings::period_varies, &Findings::has_callers,
        &Findings::has_nameless_code, &Findings::explains_wait}) {
    this->*feature |= other.*feature;
  }
}

void Findings::note_keys(const SortKeys& keys, std::span<const access::EventTraits> tables,
                         std::span<const Ranking> rankings, access::NamePool& names) {
  const access::NameId not_waiting = names.hint(std::string(query::kNotWaiting));
  const bool has_ticks = std::ranges::any_of(tables, &access::EventTraits::is_tick);
  for (std::size_t key = 0; key < keys.size(); ++key) {
    bool is_known = false;
    bool is_known_to_ticks = false;
    for (std::size_t table = 0; table < rankings.size(); ++table) {
      const query::KeyValues& values = rankings[table].values[key];
      const bool is_only_idle = keys[key]->kind == query::ValueKind::kName &&
                                values.any == not_waiting && !values.are_several;
      if (values.exist() && !is_only_idle) {
        is_known = true;
        is_known_to_ticks |= tables[table].is_tick;
      }
    }
    names_heap |= is_known && keys[key]->needs_heap_names();
    if (!is_known) {
      unknown_keys.push_back(keys[key]);
    } else if (has_ticks && !is_known_to_ticks && keys[key]->is_never_borrowed()) {
      unsplit_keys.push_back(keys[key]);
    }
  }
}

void Findings::note_rows(const Grouped& grouped, const Ranking& ranking,
                         const access::NamePool& names) {
  has_callers |= !ranking.callers.empty();
  const SortKeys& keys = grouped.layout.keys();
  for (const std::uint32_t row :
       std::span(ranking.rows).first(std::min(ranking.rows.size(), kRowsLookedAt))) {
    for (std::size_t key = 0; key < keys.size(); ++key) {
      const std::uint64_t value = grouped.layout.value(grouped.rows.key(row), key);
      has_nameless_code |= keys[key]->kind == query::ValueKind::kName &&
                           names[static_cast<access::NameId>(value)].is_nameless_function;
    }
  }
}

}  // namespace memprof::views
