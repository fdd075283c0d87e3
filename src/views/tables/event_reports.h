#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/caveats/caveats.h"
#include "memprof/views/report.h"
#include "memprof/views/view.h"
#include "summary/commentary.h"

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
  table::Caveats caveats;
  std::vector<std::string> method;  // sentences: what was recorded, counts and thresholds
  std::vector<table::Field> fields;
  WaitTables waits;
  std::vector<EventReport> events;  // one for each of the ShownEvents
  std::size_t main_event = 0;       // which the verdict of a file with no ticks is about
  Findings findings;
};

// An overview is whole only if it is `verbose`.
void collect_event_reports(Query& query, const ReportOptions& options,
                           const std::function<void(EventReports)>& then);

}  // namespace memprof::views
