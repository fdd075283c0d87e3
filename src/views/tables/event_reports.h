#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/caveats/caveats.h"
#include "memprof/views/report.h"
#include "memprof/views/view.h"
#include "words/commentary.h"

namespace memprof::views {

// What a report says of one event. For people, ticks have no tables: the wait stands for them.
struct EventReport {
  std::string title;
  std::uint64_t samples = 0;
  bool is_tick = false;
  std::vector<table::Field> fields;
  std::optional<table::Table> levels;  // in an overview, if the samples have any
  std::vector<table::Table> tables;
};

// Tables of the wait. A file with no ticks has none of them.
struct WaitTables {
  std::optional<table::Table> by_keys;  // unless it is an overview

  // Of an overview, which is for people and has no keys. One that could only say "not known" is
  // left out.
  std::optional<table::Table> overview;  // each function with its line, and its data as phrases
  std::optional<table::Table> by_level;
  std::optional<table::Table> by_function;
  std::optional<table::Table> by_object;
};

// A report before its parts are chosen and put in a row.
struct EventReports {
  std::string verdict;  // empty if none can be drawn
  caveats::Caveats caveats;
  std::vector<std::string> method;  // sentences: what was recorded, counts and thresholds
  // Its fields and notes, and a header of the verdict, the caveats and the method.
  table::Document frame;
  WaitTables waits;
  std::vector<EventReport> events;  // one for each of the EventTables
  std::size_t main_event = 0;       // which the verdict of a file with no ticks is about
  Findings findings;
};

// As make_report, but an overview is always whole, as with `verbose`.
EventReports make_event_reports(Analysis& analysis, const ReportOptions& options);
// Only what make_report shows with these options.
EventReports make_shown_reports(Analysis& analysis, const ReportOptions& options);

}  // namespace memprof::views
