#include "memprof/views/report.h"

#include <algorithm>
#include <utility>

#include "tables/event_reports.h"
#include "tables/screen.h"
#include "words/verdict.h"

namespace memprof::views {
namespace {

void append_event_tables(table::Document& document, std::vector<EventReport> events) {
  for (EventReport& event : events) {
    if (event.levels) {
      event.tables.insert(event.tables.begin(), std::move(*event.levels));
    }
    if (event.tables.empty() && !event.is_tick) {
      event.tables.emplace_back();  // to carry the title
    }
    for (table::Table& table : event.tables) {
      table.section = std::exchange(event.title, {});
      table.fields = event.fields;
      document.tables.push_back(std::move(table));
    }
  }
}

table::Document for_programs(EventReports reports, const Analysis& analysis) {
  table::Document document = std::move(reports.frame);
  for (const std::string& warning : analysis.profile().warnings()) {
    reports.caveats.push_back({"damaged_file", caveats::Severity::kWarning, warning});
  }
  for (std::string& warning : analysis.name_warnings()) {
    reports.caveats.push_back({"missing_names", caveats::Severity::kWarning, std::move(warning)});
  }
  document.caveats = std::move(reports.caveats);
  document.appendices = {{"wait", std::move(reports.waits.by_keys)}};
  append_event_tables(document, std::move(reports.events));
  return document;
}

table::Document in_full(EventReports reports) {
  table::Document document = std::move(reports.frame);
  WaitTables& waits = reports.waits;
  for (auto* const table :
       {&waits.by_keys, &waits.overview, &waits.by_level, &waits.by_function, &waits.by_object}) {
    if (*table) {
      document.tables.push_back(std::move(**table));
    }
  }
  append_event_tables(document, std::move(reports.events));
  return document;
}

// The verdict, the warnings and one table.
table::Document wait_by_keys(const access::Profile& profile, EventReports reports) {
  table::Document document{.notes = std::move(reports.frame.notes)};
  if (!reports.verdict.empty()) {
    document.header.push_back(std::move(reports.verdict));
  }
  for (caveats::Caveat& caveat : reports.caveats) {
    if (caveat.severity == caveats::Severity::kWarning) {
      document.header.push_back(std::move(caveat.text));
    }
  }
  if (reports.waits.by_keys) {
    document.tables.push_back(std::move(*reports.waits.by_keys));
  } else {
    append_event_tables(document, std::move(reports.events));
  }
  document.notes.push_back(method_line(profile));
  return document;
}

}  // namespace

table::Document make_report(Analysis& analysis, const ReportOptions& options) {
  EventReports reports = make_shown_reports(analysis, options);
  const access::Profile& profile = analysis.profile();
  if (!options.for_people) {
    return for_programs(std::move(reports), analysis);
  }
  if (options.keys.empty() && !options.verbose) {
    return default_screen(profile, std::move(reports), analysis.warnings(),
                          options.limit || options.percent_limit);
  }
  return options.verbose || !profile.has_ticks() ? in_full(std::move(reports))
                                                 : wait_by_keys(profile, std::move(reports));
}

}  // namespace memprof::views
