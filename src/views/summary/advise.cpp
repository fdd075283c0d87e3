#include "memprof/views/advise.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "summary/advice_text.h"
#include "summary/commentary.h"
#include "summary/verdict.h"

namespace memprof::views {
namespace {

constexpr std::size_t kProseWidth = 100;

table::Cell name_cell(const std::string& name) { return name.empty() ? table::Cell() : name; }

table::Table findings_table(std::span<const advice::Finding> findings) {
  table::Table table{.key = "findings"};
  for (const char* key : {"kind", "object", "type", "sym", "srcline", "wait_ns", "gain_low_ns",
                          "gain_high_ns", "text", "evidence", "edit", "code", "sampled_wait_ns"}) {
    table.columns.push_back({key});
  }
  std::vector<table::Row> rows;
  for (const advice::Finding& finding : findings) {
    rows.push_back({{std::string(advice::name_of(finding.kind).key), name_cell(finding.object),
                     name_cell(finding.type), name_cell(finding.function),
                     name_cell(finding.srcline), finding.most_wait_ns, finding.gain.low_ns,
                     finding.gain.high_ns, fmt::format("{} {}", finding.evidence, finding.edit),
                     finding.evidence, finding.edit, name_cell(finding.code), finding.wait_ns}});
  }
  table.set_rows(std::move(rows));
  return table;
}

// Not known where the recording cannot tell.
table::Cell is_memory_bound(const Query& query, const advice::Advice& advice) {
  const access::Profile& profile = query.profile();
  if (rules_out_memory(profile, query.filter(), advice.all)) {
    return false;
  }
  const access::WaitVerdict verdict = access::judge_wait(advice.all);
  const bool is_shown =
      profile.measure(advice.all) == access::Measure::kWait || !advice.findings.empty();
  return verdict == access::WaitVerdict::kWaits && is_shown ? table::Cell(true) : table::Cell();
}

// A report would call a file with no ticks empty, though its accesses may be many.
table::Caveats caveats_of(const Query& query, const advice::Advice& advice) {
  if (!query.profile().has_ticks()) {
    return {{"no_clock_samples", table::Severity::kWarning,
             "The file has no clock samples to say what a miss costs. Record the program with "
             "'memprof record'."}};
  }
  const query::QueryCounts& counts = query.counts();
  Findings seen{.samples = counts.kept()};
  seen.note_wait(advice.all);
  table::Caveats caveats = report_caveats(query, seen);
  const bool moves_fields = std::ranges::any_of(advice.findings, [](const auto& finding) {
    return finding.kind == advice::Kind::kSplit || finding.kind == advice::Kind::kReorder;
  });
  if (moves_fields && counts.filtered_ticks != 0) {
    caveats.push_back({"too_little_evidence", table::Severity::kWarning,
                       "The filters hide other code, which a new layout may slow down. Check it "
                       "against the advice with no filters."});
  }
  return caveats;
}

std::vector<std::string> opening(const Query& query, const advice::Advice& advice) {
  if (advice.all.ticks == 0) {
    return {"There is no advice."};  // a caveat says why
  }
  std::vector<std::string> sentences{wait_verdict(query.profile(), query.filter(), advice.all)};
  const access::WaitVerdict verdict = access::judge_wait(advice.all);
  if (verdict == access::WaitVerdict::kNotMemory) {
    sentences.emplace_back("There is nothing to advise.");
  } else if (verdict == access::WaitVerdict::kWaits && advice.findings.empty()) {
    sentences.push_back(advice.all.ticks >= access::kEnoughTicks
                            ? "memprof can forecast a gain for none of its edits. 'memprof report' "
                              "shows where the wait is."
                            : "That is too short to choose an edit. " +
                                  std::string(remedy_for_shortness(query.profile())));
  }
  return sentences;
}

}  // namespace

table::Document make_advice(Query& query, Audience audience, std::uint64_t limit) {
  const auto conclude = advice::collect_advice(query);
  query.run();
  const advice::Advice advice = conclude();
  const std::size_t most = std::min(limit != 0 ? limit : UINT64_MAX, advice.findings.size());

  table::Caveats caveats = caveats_of(query, advice);
  table::Document document;
  if (audience == Audience::kPeople) {
    document = advice_blocks(advice, most);
    document.screen_width = kProseWidth;
  } else {
    document.tables.push_back(findings_table(std::span(advice.findings).first(most)));
  }
  const auto time = [&](std::uint64_t ns) {
    return query.profile().has_ticks() ? table::Cell(ns) : table::Cell();
  };
  document.fields = {{"cpu_ns", time(advice.all.cpu_ns)},
                     {"wait_ns", time(advice.all.wait_ns)},
                     {"memory_bound", is_memory_bound(query, advice)}};
  document.header = opening(query, advice);
  for (const table::Caveat& caveat : caveats) {
    if (caveat.severity == table::Severity::kWarning) {
      document.header.push_back(caveat.text);
    }
  }
  // They matter less than any finding.
  std::vector<std::string>& gaps = advice.findings.empty() ? document.header : document.notes;
  for (const std::string& gap : advice.gaps) {
    gaps.push_back(gap);
    caveats.push_back({"too_little_evidence", table::Severity::kWarning, gap});
  }
  document.caveats = std::move(caveats);
  return document;
}

}  // namespace memprof::views
