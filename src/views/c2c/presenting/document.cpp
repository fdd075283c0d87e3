#include "memprof/views/c2c/document.h"

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "collecting/run_summary.h"
#include "memprof/base/text.h"
#include "memprof/caveats/caveats.h"
#include "memprof/caveats/probe.h"
#include "memprof/caveats/provenance.h"
#include "presenting/line_tables.h"

namespace memprof::c2c {
namespace {

using table::Caveats;
using table::Severity;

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

// What was lost or never sampled. Every view of the recording would say the same.
Caveats recording_caveats(const access::Profile& profile, const Contention& contention) {
  Caveats found = caveats::loss_caveats(profile, contention.counts);
  if (profile.has_bursts()) {
    for (const caveats::UnsampledClause& clause :
         caveats::unsampled_clauses(profile.history().notes.probe, kUnseenProgramsNamed)) {
      found.push_back(
          {clause.caveat_id(), Severity::kWarning, capitalized(clause.under_probe()) + '.'});
    }
  }
  return found;
}

// What keeps an empty or short list from clearing the program.
void add_blind_spots(Caveats& found, const Contention& contention) {
  if (contention.cannot_judge) {
    found.push_back({"cannot_judge", Severity::kWarning, *contention.cannot_judge});
    return;
  }
  if (contention.reads == 0) {
    found.push_back(
        {"no_loads", Severity::kWarning,
         "No load is among the samples, so threads that only read a line are not seen: take loads "
         "and stores."});
  }
  if (const auto warning = hidden_writes_warning(contention)) {
    found.push_back({"unplaced_writes", Severity::kWarning, *warning});
  }
  const std::uint64_t without = contention.all.samples - contention.with_address;
  if (without > contention.with_address) {
    found.push_back(
        {"few_addresses", Severity::kWarning,
         fmt::format(
             "Another {} have no address, and may hide contention: 'memprof report' says why.",
             counted(without, "sample"))});
  }
}

// Only if a verdict is about heap that has no name.
Caveats nameless_heap_caveats(const access::Profile& profile, const Contention& contention,
                              bool with_cost) {
  if (std::ranges::none_of(contention.lines, [](const SharedLine& line) {
        return line.verdict != Sharing::kUnknown &&
               std::ranges::count(line.offsets, access::ObjectKind::kAnonymous,
                                  &Offset::object_kind) != 0;
      })) {
    return {};
  }
  Caveats found = caveats::heap_name_caveats(profile);
  if (with_cost) {
    std::ranges::move(caveats::heap_cost_caveats(profile), std::back_inserter(found));
  }
  if (!profile.history().notes.heap.summary.tracked) {
    found.push_back({"heap_reuse_unseen", Severity::kWarning,
                     "Without heap tracking, a block that threads free and allocate in quick turns "
                     "looks like one that they share."});
  }
  return found;
}

// What there is to say where no line has a verdict. It has no id if the program is cleared.
std::optional<table::Caveat> empty_finding(const Contention& contention) {
  if (contention.cannot_judge) {
    return std::nullopt;
  }
  if (!contention.lines.empty() &&
      std::ranges::all_of(contention.lines, [](const SharedLine& line) {
        return line.verdict == Sharing::kUnknown;
      })) {
    return {{"no_verdict", Severity::kNote, "No line has the evidence for a verdict."}};
  }
  if (!contention.lines.empty() || contention.beyond_limit.lines != 0) {
    return std::nullopt;
  }
  if (contention.threads == 1) {
    return {{"one_thread", Severity::kNote,
             "Only one thread was sampled, so no contention could be seen."}};
  }
  if (contention.with_address < kSamplesToSeeContention) {
    return {{"few_samples", Severity::kWarning,
             "No contended line was seen, but so few samples could miss one: record a longer run, "
             "or with a higher -F."}};
  }
  if (hidden_writes_warning(contention)) {
    return std::nullopt;
  }
  return {{.text = "No contended line was seen."}};
}

std::string count_text(const LineCount& count) {
  const std::string snoops = snoop_text(count.sums.snoops);
  return counted(count.lines, "line") + (snoops.empty() ? "" : ", with " + snoops + ",");
}

std::vector<std::string> closing_notes(const Contention& contention) {
  std::vector<std::string> notes;
  if (contention.beyond_limit.lines != 0) {
    notes.push_back(fmt::format("{}, with {}: --limit N shows more, and --limit 0 all.",
                                counted(contention.beyond_limit.lines, "more line"),
                                cost_text(contention.beyond_limit.sums, contention)));
  }
  std::vector<std::string> harmless;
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
  if (std::ranges::any_of(contention.lines,
                          [](const SharedLine& line) { return line.handovers != 0; })) {
    notes.push_back(fmt::format(
        "A handover is a sample that follows another thread's on the line while both ran, one of "
        "them a write.{}",
        contention.has_hitm || contention.has_peer
            ? ""
            : " This recording has no HITM or peer snoops, so handovers are all the evidence."));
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
  constexpr auto kUnits =
      std::to_array<const char*>({"samples", "weight", "period", "weight_times_period"});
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

table::Document make_document(const access::Profile& profile, Contention contention,
                              DocumentForm form) {
  const bool stands_alone = form != DocumentForm::kForPage;
  Caveats found = stands_alone ? recording_caveats(profile, contention) : Caveats();
  add_blind_spots(found, contention);
  table::Document document{.fields = document_fields(profile, contention),
                           .header = caveats::texts_of(found)};
  const std::optional<table::Caveat> finding = empty_finding(contention);
  if (finding && !finding->id.empty()) {
    found.push_back(*finding);
  }
  const Caveats of_heap = nameless_heap_caveats(profile, contention, stands_alone);
  found.insert(found.end(), of_heap.begin(), of_heap.end());
  document.caveats = std::move(found);
  if (form == DocumentForm::kNested) {
    document.tables_key = "lines";
    document.tables = nested_tables(std::make_shared<const Contention>(std::move(contention)));
    return document;
  }
  if (form == DocumentForm::kFlat) {
    document.tables = {flat_table(std::make_shared<const Contention>(std::move(contention)))};
    return document;
  }
  document.header.insert(document.header.begin(), sample_sentence(profile, contention));
  if (stands_alone) {
    document.header.insert(document.header.begin(), caveats::describe_origin(profile));
  }
  if (finding) {
    document.header.push_back(finding->text);
  }
  for (const SharedLine& line : contention.lines) {
    document.tables.push_back(line_for_people(document.tables.size() + 1, line, contention));
  }
  document.notes = closing_notes(contention);
  std::ranges::move(caveats::texts_of(of_heap), std::back_inserter(document.notes));
  return document;
}

}  // namespace memprof::c2c
