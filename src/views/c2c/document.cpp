#include "memprof/views/c2c/document.h"

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/format.h>

#include "line_tables.h"
#include "line_text.h"
#include "memprof/base/text.h"
#include "memprof/caveats/heap.h"
#include "memprof/caveats/probe.h"
#include "memprof/caveats/provenance.h"

namespace memprof::c2c {
namespace {

using Sentences = std::vector<std::string>;

// With fewer samples than this, even a line that takes a tenth of the time may get no verdict.
constexpr std::uint64_t kSamplesToSeeContention = 200;
constexpr std::size_t kUnseenProgramsNamed = 5;

std::string sample_sentence(const access::Profile& profile, const Contention& contention) {
  std::string text = fmt::format(
      "{} sampled, and {} with an address: {} read and {} write{}.",
      counted(contention.threads, "thread"), counted(contention.with_address, "sample"),
      with_commas(contention.reads), with_commas(contention.writes),
      contention.reads + contention.writes > contention.with_address ? " (an update does both)"
                                                                     : "");
  if (contention.filtered != 0) {
    text += fmt::format(" The filters left out {}.", with_commas(contention.filtered));
  }
  if (const std::uint64_t lost = profile.history().losses.samples(); lost != 0) {
    text += fmt::format(" {} lost.", with_commas(lost));
  }
  if (const std::string snoops = snoop_text(contention.all.snoops); !snoops.empty()) {
    text += fmt::format(" In all, {}.", snoops);
  }
  return text;
}

// What keeps an empty or short list from clearing the program.
void add_blind_spots(Sentences& header, const access::Profile& profile,
                     const Contention& contention) {
  if (profile.has_bursts()) {
    for (const std::string& clause :
         caveats::unsampled_clauses(profile.history().notes.probe, kUnseenProgramsNamed)) {
      header.push_back(fmt::format("Not sampled: {}.", clause));
    }
  }
  if (contention.cannot_judge) {
    header.push_back(*contention.cannot_judge);
    return;
  }
  if (contention.reads == 0) {
    header.emplace_back(
        "No load is among the samples, so threads that only read a line are not seen: take loads "
        "and stores.");
  }
  const std::uint64_t without = contention.all.samples - contention.with_address;
  if (without > contention.with_address) {
    header.push_back(fmt::format(
        "Another {} have no address, and may hide contention: 'memprof report' says why.",
        counted(without, "sample")));
  }
}

std::string finding_sentence(const Contention& contention) {
  if (!contention.lines.empty() || contention.beyond_limit.lines != 0) {
    const bool has_verdict = std::ranges::any_of(
        contention.lines, [](const Line& line) { return line.verdict != Verdict::kUnknown; });
    return has_verdict || contention.lines.empty() ? "" : "No line has the evidence for a verdict.";
  }
  if (contention.threads == 1) {
    return "Only one thread was sampled, so no contention could be seen.";
  }
  return contention.with_address < kSamplesToSeeContention
             ? "No contended line was seen, but so few samples could miss one: record a longer "
               "run, "
               "or with a higher -F."
             : "No contended line was seen.";
}

std::string count_text(const LineCount& count) {
  const std::string snoops = snoop_text(count.sums.snoops);
  return counted(count.lines, "line") + (snoops.empty() ? "" : ", with " + snoops + ",");
}

Sentences closing_notes(const access::Profile& profile, const Contention& contention) {
  Sentences notes;
  if (contention.beyond_limit.lines != 0) {
    notes.push_back(fmt::format("{}, with {}: --limit N shows more, and --limit 0 all.",
                                counted(contention.beyond_limit.lines, "more line"),
                                cost_text(contention.beyond_limit.sums, contention)));
  }
  Sentences harmless;
  if (contention.without_writer.lines != 0) {
    harmless.push_back(count_text(contention.without_writer) + " that no rival was seen to write");
  }
  if (contention.in_turns.lines != 0) {
    harmless.push_back(count_text(contention.in_turns) + " that threads used one after the other");
  }
  if (!harmless.empty()) {
    notes.push_back(fmt::format("Shared but not counted as contended: {}. --show-all lists them.",
                                fmt::join(harmless, "; ")));
  }
  if (std::ranges::any_of(contention.lines, [](const Line& line) { return line.handovers != 0; })) {
    notes.push_back(fmt::format(
        "A handover is a sample that follows another thread's on the line while both ran, one of "
        "them a write.{}",
        contention.has_hitm || contention.has_peer
            ? ""
            : " This recording has no HITM or peer snoops, so handovers are all the evidence."));
  }
  const bool has_nameless_heap = std::ranges::any_of(contention.lines, [](const Line& line) {
    return line.verdict != Verdict::kUnknown &&
           std::ranges::any_of(line.offsets, [](const Offset& offset) {
             return offset.object_kind == access::ObjectKind::kAnonymous;
           });
  });
  if (has_nameless_heap) {
    std::ranges::move(caveats::heap_caveats(profile, true), std::back_inserter(notes));
  }
  if (has_nameless_heap && !profile.history().notes.heap.summary.tracked) {
    notes.emplace_back(
        "Without heap tracking, a block that threads free and allocate in quick turns "
        "looks like one that they share.");
  }
  return notes;
}

table::Cell basis_cell(access::Measure measure) {
  if (measure == access::Measure::kLatency) {
    return {};
  }
  return std::string(measure == access::Measure::kWait ? "measured" : "upper_bound");
}

std::vector<table::Field> document_fields(const access::Profile& profile,
                                          const Contention& contention) {
  constexpr auto kUnits = std::to_array<const char*>({"samples", "weight", "period"});
  const std::string backend = caveats::backend_of(profile);
  std::vector<table::Field> fields{
      {"backend", backend.empty() ? table::Cell() : backend},
      {"line_size", std::uint64_t{contention.line_size}},
      {"cannot_judge",
       contention.cannot_judge ? table::Cell(*contention.cannot_judge) : table::Cell()},
      {"weight_unit", caveats::latency_unit(profile)},
      {"share_of", std::string(kUnits.at(static_cast<std::size_t>(contention.share_of)))},
      {"cpu_ns", contention.has_wait() ? table::Cell(contention.cpu_ns) : table::Cell()},
      {"wait_basis", basis_cell(contention.measure)}};
  std::ranges::move(snoop_fields(contention.all.snoops, contention), std::back_inserter(fields));
  fields.insert(fields.end(), {{"counts.samples", contention.all.samples},
                               {"counts.with_address", contention.with_address},
                               {"counts.reads", contention.reads},
                               {"counts.writes", contention.writes},
                               {"counts.threads", contention.threads},
                               {"counts.filtered", contention.filtered},
                               {"counts.lost", profile.history().losses.samples()},
                               {"not_listed.beyond_limit", contention.beyond_limit.lines},
                               {"not_listed.no_writer", contention.without_writer.lines},
                               {"not_listed.in_turns", contention.in_turns.lines}});
  return fields;
}

}  // namespace

table::Document make_document(const access::Profile& profile, Contention contention, Shape shape) {
  table::Document document{.fields = document_fields(profile, contention),
                           .header = caveats::loss_sentences(profile, contention.counts)};
  add_blind_spots(document.header, profile, contention);
  if (shape == Shape::kNested) {
    document.tables_key = "lines";
    document.tables = nested_tables(std::make_shared<const Contention>(std::move(contention)));
    return document;
  }
  if (shape == Shape::kFlat) {
    document.tables = {flat_table(std::make_shared<const Contention>(std::move(contention)))};
    return document;
  }
  document.header.insert(document.header.begin(),
                         {caveats::describe_origin(profile), sample_sentence(profile, contention)});
  if (std::string finding = finding_sentence(contention);
      !contention.cannot_judge && !finding.empty()) {
    document.header.push_back(std::move(finding));
  }
  for (const Line& line : contention.lines) {
    document.tables.push_back(line_for_people(document.tables.size() + 1, line, contention));
  }
  document.notes = closing_notes(profile, contention);
  return document;
}

}  // namespace memprof::c2c
