#include "memprof/views/report.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/table/table.h"
#include "summary/advice_text.h"
#include "summary/verdict.h"
#include "tables/event_reports.h"

namespace memprof::views {
namespace {

constexpr std::size_t kScreenLines = 25;
constexpr std::size_t kScreenWidth = 80;
// However many warnings there are, the tables keep this many lines with their headings and gaps.
constexpr std::size_t kLeastTableLines = 7;
constexpr std::size_t kMostStandardErrorLines = 4;
constexpr std::size_t kLinesAroundTable = 2;  // a gap and a heading

std::size_t lines_of(std::span<const std::string> sentences) {
  std::size_t lines = 0;
  for (const std::string& sentence : sentences) {
    lines += wrap_words(printable(sentence), kScreenWidth).size();
  }
  return lines;
}

// As many as fit in `room` lines, and then a count of the rest.
std::vector<std::string> warnings_that_fit(const table::Caveats& caveats, std::size_t room) {
  std::vector<std::string> texts;
  for (const table::Caveat& caveat : caveats) {
    if (caveat.severity == table::Severity::kWarning) {
      texts.push_back(caveat.text);
    }
  }
  if (lines_of(texts) <= room) {
    return texts;
  }
  const std::size_t all = texts.size();
  while (!texts.empty() && lines_of(texts) + 1 > room) {
    texts.pop_back();
  }
  texts.push_back(fmt::format("--verbose shows {}.", counted(all - texts.size(), "more warning")));
  return texts;
}

// Gives each table a row in turn, while there is room. A table that gets none is left out.
void keep_top_rows(std::vector<table::Table>& tables, std::size_t room) {
  std::vector<std::vector<table::Row>> kept(tables.size());
  for (std::size_t place = 0; place < kScreenLines; ++place) {
    for (std::size_t index = 0; index < tables.size(); ++index) {
      if (kept[index].size() != place || place >= tables[index].row_count) {
        continue;
      }
      table::Row row = tables[index].row_at(place);
      if (!tables[index].has_phrases && !row.children.empty()) {
        const bool has_path = !std::holds_alternative<table::Unknown>(row.children[0].cells.back());
        row.children.resize(has_path ? 1 : 0);
      }
      const std::size_t lines = 1 + row.children.size() + (place == 0 ? kLinesAroundTable : 0);
      if (lines <= room && row.remainder_of == 0) {
        room -= lines;
        kept[index].push_back(std::move(row));
      }
    }
  }
  for (std::size_t index = 0; index < tables.size(); ++index) {
    tables[index].set_rows(std::move(kept[index]));
  }
  std::erase_if(tables, [](const table::Table& table) { return table.row_count == 0; });
}

bool has_thin_rows(const table::Table& table) {
  for (std::size_t place = 0; place < table.row_count; ++place) {
    if (table.row_at(place).thin) {
      return true;
    }
  }
  return false;
}

// With no ticks, the screen has the latency tables of one event.
void add_main_event(table::Document& screen, EventReports& reports) {
  if (reports.events.empty()) {
    return;
  }
  EventReport& event = reports.events[reports.main_event];
  const auto others = std::ranges::count_if(reports.events, [&](const EventReport& each) {
    return each.samples != 0 && &each != &event;
  });
  screen.header.push_back(fmt::format(
      "{}.{}", event.title,
      others == 0 ? ""
                  : fmt::format(" --verbose adds {}.",
                                counted(static_cast<std::uint64_t>(others), "other event"))));
  if (event.levels) {
    screen.tables.push_back(std::move(*event.levels));
  }
  std::ranges::move(event.tables, std::back_inserter(screen.tables));
  for (table::Table& table : screen.tables) {
    table.title.clear();
    // Percentiles are for --verbose.
    for (table::Column& column : table.columns) {
      const bool is_detail = column.fit == table::Fit::kOptional && column.priority == 0;
      column.title = is_detail ? "" : column.title;
      column.unknown_text = column.unknown_text == "N/A" ? "not known" : column.unknown_text;
    }
  }
}

// The default screen: the verdict, the warnings, the top rows and advice, and how it was measured.
// With no limit given, it takes at most 25 lines at 80 columns, with the `warnings` that will go
// to standard error if those are short.
table::Document default_screen(const access::Profile& profile, EventReports reports,
                               const advice::Advice& advice, std::span<const std::string> warnings,
                               const ReportOptions& options) {
  table::Document screen{.notes = {method_line(profile)}, .screen_width = kScreenWidth};
  if (!reports.verdict.empty()) {
    screen.header.push_back(reports.verdict);
  }
  if (!profile.has_ticks()) {
    add_main_event(screen, reports);
  } else if (reports.waits.overview) {
    screen.tables.push_back(std::move(*reports.waits.overview));
  }
  if (reports.findings.has_nameless_code) {
    screen.notes.insert(screen.notes.begin(),
                        "BINARY+0x... has no name: install the binary's debug symbols.");
  }
  std::vector<std::string> top = top_advice(advice, kScreenWidth);
  if (!top.empty() && !caveats::is_window(profile)) {
    top.back() += kPointerToAdvise;
  }
  screen.notes.insert(screen.notes.begin(), top.begin(), top.end());
  // The gap before the notes, and perhaps a note on thin rows.
  const std::size_t closing = lines_of(screen.notes) + 1 + (profile.has_ticks() ? 0 : 1);
  const auto room_left = [&](std::size_t reserved) {
    return kScreenLines - std::min(kScreenLines, lines_of(screen.header) + closing + reserved);
  };
  std::ranges::move(warnings_that_fit(reports.caveats, room_left(kLeastTableLines)),
                    std::back_inserter(screen.header));
  if (!options.limit && !options.percent_limit) {
    const std::size_t all = lines_of(warnings);
    const std::size_t beside = all <= kMostStandardErrorLines ? all : 0;
    keep_top_rows(screen.tables,
                  std::min(room_left(0), std::max(room_left(beside), kLeastTableLines)));
  }
  if (std::ranges::any_of(screen.tables, has_thin_rows)) {
    screen.notes.insert(screen.notes.begin(), thin_rows_note(profile));
  }
  return screen;
}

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
  const access::Profile& profile = query.profile();
  if (options.audience == Audience::kPeople && options.keys.empty() && !options.verbose) {
    const auto conclude = advice::collect_findings(query);
    query.run();
    const advice::Advice advice = conclude();
    return default_screen(profile, std::move(reports), advice, query.analysis().warnings(),
                          options);
  }
  query.run();
  if (options.audience == Audience::kPrograms) {
    return for_programs(std::move(reports));
  }
  if (options.verbose || !profile.has_ticks()) {
    return in_full(profile, std::move(reports));
  }
  return wait_by_keys(profile, std::move(reports));
}

}  // namespace memprof::views
