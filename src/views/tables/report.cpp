#include "memprof/views/report.h"

#include <algorithm>
#include <utility>

#include "tables/event_reports.h"
#include "tables/screen.h"
#include "summary/verdict.h"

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

table::Document for_programs(EventReports reports) {
  table::Document document{.fields = std::move(reports.fields),
                           .header = caveats::texts_of(reports.caveats),
                           .tables_key = "tables",
                           .appendices = {{"wait", std::move(reports.waits.by_keys)}},
                           .caveats = std::move(reports.caveats)};
  append_event_tables(document, std::move(reports.events));
  return document;
}

table::Document in_full(const access::Profile& profile, EventReports reports) {
  table::Document document{.header = caveats::texts_of(reports.caveats),
                           .notes = report_notes(profile, reports.findings)};
  std::vector<std::string>& header = document.header;
  header.insert(profile.has_ticks() ? header.end() : header.begin(), reports.method.begin(),
                reports.method.end());
  header.insert(header.begin(), reports.verdict.empty() ? 0 : 1, reports.verdict);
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
  table::Document document{.notes = report_notes(profile, reports.findings)};
  if (!reports.verdict.empty()) {
    document.header.push_back(std::move(reports.verdict));
  }
  for (table::Caveat& caveat : reports.caveats) {
    if (caveat.severity == table::Severity::kWarning) {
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

table::Document make_report(Query& query, const ReportOptions& options) {
  EventReports reports;
  collect_event_reports(query, options, [&](EventReports made) { reports = std::move(made); });
  query.run();
  const access::Profile& profile = query.profile();
  if (options.audience == Audience::kPrograms) {
    return for_programs(std::move(reports));
  }
  if (options.keys.empty() && !options.verbose) {
    return default_screen(profile, std::move(reports), query.analysis().warnings(),
                          options.limit || options.percent_limit);
  }
  if (options.verbose || !profile.has_ticks()) {
    return in_full(profile, std::move(reports));
  }
  return wait_by_keys(profile, std::move(reports));
}

}  // namespace memprof::views
