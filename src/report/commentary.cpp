#include "commentary.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/decode/timer_gaps.h"
#include "memprof/report/data_commentary.h"
#include "memprof/report/probe_sentences.h"
#include "memprof/report/report.h"

namespace memprof::report {
namespace {

using Sentences = std::vector<std::string>;

constexpr std::size_t kUnsampledProgramsShown = 20;

void add_count(Sentences& parts, std::uint64_t count, std::string_view phrase) {
  if (count != 0) {
    parts.push_back(fmt::format("{} {}", with_commas(count), phrase));
  }
}

std::string count_sentence(const access::Profile& profile, const Aggregate& aggregate,
                           const Findings& findings) {
  const access::SampleCounts& counts = aggregate.counts;
  Sentences left_out;
  add_count(left_out, counts.not_memory, "not on a memory access");
  add_count(left_out, aggregate.filtered, "by the filters");
  add_count(left_out, counts.unknown_event, "of an event that the file does not describe");
  const std::uint64_t lost = profile.history().losses.samples();
  const std::string taken =
      fmt::format("{}, {} lost.", counted(counts.sample_records + counts.spe_records, "sample"),
                  lost == 0 ? "none" : "and " + with_commas(lost));
  return left_out.empty() ? taken
                          : fmt::format("{} The tables hold {}. Left out: {}.", taken,
                                        with_commas(findings.samples), fmt::join(left_out, ", "));
}

void add_unknowns(Sentences& header, const std::string& backend, const Findings& findings) {
  std::map<std::string_view, std::vector<std::string_view>> keys_by_reason;
  for (const SortKey* key : findings.unknown_keys) {
    if (!key->why_unknown.empty() && !(backend == "timer" && key->timer_cannot_know())) {
      keys_by_reason[key->why_unknown].push_back(key->name);
    }
  }
  if (backend == "timer") {
    header.push_back(fmt::format(
        "A timer shows which accesses the CPU spends its time on. It cannot know cache levels, "
        "latency, snoops or TLB results{}",
        findings.keys_to_try.empty()
            ? "."
            : fmt::format(": try --sort={}, or see 'memprof doctor'.", findings.keys_to_try)));
  } else if (backend.empty()) {
    header.emplace_back(
        "No event here samples memory accesses, so there are no cache levels or latencies. For "
        "those, use 'memprof record'.");
  } else if (!findings.has_latency && findings.samples != 0) {
    header.emplace_back("These samples carry no latency, so rows are ranked by samples.");
  }
  for (const auto& [reason, keys] : keys_by_reason) {
    header.push_back(fmt::format("Not known: {}, because {}.", fmt::join(keys, ", "), reason));
  }
}

void add_agent_sentences(Sentences& header, const access::Profile& profile) {
  const perfdata::ProbeNotes& notes = profile.history().notes.probe;
  if (profile.has_bursts()) {
    header.push_back(levels_sentence(profile.recording().settings()->level_times));
    if (notes.bursts.total() != 0) {
      header.push_back(bursts_clause(notes.bursts) + ".");
    }
    if (const auto cold = cold_bursts_clause(notes.bursts)) {
      header.push_back(*cold + ".");
    }
  }
  for (const std::string& clause : unsampled_clauses(notes, kUnsampledProgramsShown)) {
    header.push_back(fmt::format(
        "{}: {}.", profile.has_bursts() ? "Not sampled" : "No allocations tracked", clause));
  }
}

void add_probe_fields(std::vector<table::Field>& fields, const access::Profile& profile) {
  const auto add = [&](const std::vector<table::Field>& more) {
    fields.insert(fields.end(), more.begin(), more.end());
  };
  const perfdata::ProbeNotes& notes = profile.history().notes.probe;
  add(burst_fields(notes.bursts));
  if (const auto& times = profile.recording().settings()->level_times) {
    add(threshold_fields(*times));
  }
  add(unsampled_fields(notes));
}

void add_probe_notes(Sentences& notes, const Findings& findings) {
  if (findings.has_latency) {
    notes.emplace_back(
        "Latency is of each load timed alone, and adds any TLB miss. N/A is a store or an untimed "
        "load.");
  }
  notes.emplace_back(
      "Page faults and system calls count as CPU time of the code that follows them.");
  if (findings.has_streaming) {
    notes.emplace_back("Streaming is a scan that the prefetcher hides: judge it by CPU time.");
  }
}

// The commonest first. The timer's samples that are not on a memory access are in no table.
Sentences address_gaps(const access::Profile& profile) {
  const auto& counts = profile.history().notes.counts.no_address;
  std::vector<std::pair<std::uint64_t, std::string_view>> gaps;
  for (const decode::TimerGapName& name : decode::kTimerGapNames) {
    const auto found = counts.find(std::string(name.key));
    if (found != counts.end() &&
        (profile.has_bursts() || name.gap != decode::TimerGap::kNotMemory)) {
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

}  // namespace

std::vector<table::Field> report_fields(const access::Profile& profile,
                                        const Aggregate& aggregate) {
  const std::string backend = backend_of(profile);
  const access::History& history = profile.history();
  std::vector<table::Field> fields{
      {"backend", backend.empty() ? table::Cell() : backend},
      {"weight_unit", latency_unit(profile)},
      {"counts.sample_records", aggregate.counts.sample_records},
      {"counts.not_memory", aggregate.counts.not_memory},
      {"counts.lost", history.losses.samples()},
      {"counts.filtered", aggregate.filtered},
      {"counts.unknown_event", aggregate.counts.unknown_event},
      {"counts.throttles", history.losses.throttles},
      {"counts.spe_records", aggregate.counts.spe_records},
      {"counts.spe_incomplete", aggregate.counts.broken_spe_records},
      {"counts.spe_truncations", history.losses.truncated_traces},
      {"counts.spe_collisions", history.losses.trace_collisions},
  };
  std::ranges::move(heap_fields(profile), std::back_inserter(fields));
  for (const auto& [reason, count] : history.notes.counts.no_address) {
    fields.push_back({"no_address." + reason, count});
  }
  if (profile.has_bursts()) {
    add_probe_fields(fields, profile);
  }
  return fields;
}

std::vector<std::string> report_header(const access::Profile& profile, const Aggregate& aggregate,
                                       const Findings& findings, bool for_people) {
  Sentences header;
  if (for_people) {
    header = {describe_origin(profile), count_sentence(profile, aggregate, findings)};
  }
  std::ranges::move(loss_sentences(profile, aggregate.counts), std::back_inserter(header));
  add_agent_sentences(header, profile);
  if (findings.samples != 0) {
    add_unknowns(header, backend_of(profile), findings);
    std::ranges::move(heap_caveats(profile, findings.names_heap), std::back_inserter(header));
  } else if (aggregate.filtered != 0) {
    header.emplace_back(
        "No sample passes the filters. Without them, --sort=comm,pid,dso,sym or --sort=cpu,time "
        "shows what there is.");
  } else {
    header.emplace_back("There is nothing to show. Record a longer run, or with a higher -F.");
  }
  return header;
}

std::vector<std::string> report_notes(const access::Profile& profile, const Findings& findings) {
  Sentences notes;
  if (profile.has_bursts()) {
    add_probe_notes(notes, findings);
  } else if (findings.has_latency) {
    notes.emplace_back(
        "Latency% is a row's share of the cycles spent waiting, and Samples% its share of the "
        "sampled accesses. Mean, p50 and p99 are in cycles.");
    if (backend_of(profile) == "amd-ibs") {
      notes.emplace_back("IBS times only loads that miss L1, so all latency figures are of those.");
    }
  }
  if (findings.has_level_split && !profile.has_bursts()) {
    notes.emplace_back("The level columns split a row's samples by where the data came from.");
  }
  if (findings.has_callers) {
    notes.emplace_back(
        "Under each row are its callers, nearest first, with their shares of the whole. Code built "
        "without -fno-omit-frame-pointer may show none, or skip some.");
  }
  const auto has_stack_copies = [](const auto& event) {
    return event.attr.samples(abi::kSampleStackUser);
  };
  if (std::ranges::any_of(profile.recording().events(), has_stack_copies)) {
    notes.emplace_back(
        "The stack copies of --call-graph dwarf are not unwound: for callers, record with -g.");
  }
  if (findings.has_thin_rows) {
    notes.push_back(fmt::format("* rests on fewer than {} {}, so its figures are rough.",
                                kFewestTrustedSamples,
                                profile.has_bursts() ? "bursts" : "samples"));
  }
  if (findings.has_nameless_code) {
    notes.emplace_back(
        "BINARY+0x... is a function with no name, because the binary is stripped: install its "
        "debug symbols.");
  }
  if (std::string why = missing_address_sentence(profile); !profile.has_bursts() && !why.empty()) {
    notes.push_back(std::move(why));
  }
  if (findings.has_remainder) {
    notes.emplace_back("--limit N shows more rows, and --limit 0 all.");
  }
  return notes;
}

std::string missing_address_sentence(const access::Profile& profile) {
  const Sentences gaps = address_gaps(profile);
  if (gaps.empty()) {
    return {};
  }
  return fmt::format(
      "{} with no address still count for their function. The whole recording has {}.",
      profile.has_bursts() ? "Ticks" : "Samples", fmt::join(gaps, "; "));
}

std::string event_title(const access::EventTraits& event, Totals totals) {
  std::string title = fmt::format("{}: {}", event.name, counted(totals.samples, "sample"));
  if (event.is_tick) {
    return fmt::format("{}, which stand for {:.2f} s of CPU time", title,
                       static_cast<double>(totals.weight) / 1e9);
  }
  const std::string_view unit = event.in_bursts ? "clock tick" : "cycle";
  if (event.ldlat_cycles) {
    title += fmt::format(" of {} slower than {}", event.backend == "arm-spe" ? "accesses" : "loads",
                         counted(*event.ldlat_cycles, unit));
  } else if (event.direction) {
    title += event.direction == abi::AccessTypes::kStores ? " of stores" : " of loads";
  }
  return totals.weight == 0
             ? title
             : fmt::format("{}, which waited {}", title, counted(totals.weight, unit));
}

}  // namespace memprof::report
