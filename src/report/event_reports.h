#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/report/report.h"

namespace memprof::report {

// What a report says of one event.
struct EventReport {
  std::string title;
  std::uint64_t samples = 0;
  bool is_tick = false;
  std::vector<table::Field> fields;
  std::optional<table::Table> levels;  // in an overview, if the samples have any
  std::vector<table::Table> tables;
};

// A report before its tables are put in a row.
struct EventReports {
  table::Document frame;            // all but the tables
  std::vector<EventReport> events;  // one for each of the EventTables
};

// As make_report.
EventReports make_event_reports(Analysis& analysis, const ReportOptions& options);

}  // namespace memprof::report
