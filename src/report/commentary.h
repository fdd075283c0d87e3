#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/report/aggregate.h"
#include "memprof/report/caveats.h"
#include "memprof/report/provenance.h"
#include "memprof/table/table.h"

// What a report says in words: what was sampled, and how to read the tables.
namespace memprof::report {

// What the tables turned out to hold.
struct Findings {
  std::uint64_t samples = 0;  // in the events' tables
  bool has_latency = false;
  access::WaitSum wait;
  bool lacks_ticks = false;  // though the recording has an event for them
  bool has_thin_rows = false;
  bool has_level_split = false;
  bool has_streaming = false;
  bool has_callers = false;
  bool has_nameless_code = false;
  bool has_remainder = false;
  bool explains_wait = false;
  bool names_heap = false;
  SortKeys unknown_keys;  // that no sample has a value for
  SortKeys unsplit_keys;  // that accesses have values for, and no tick does
};

std::vector<table::Field> report_fields(const access::Profile& profile, const Aggregate& aggregate);
// What was recorded and how, with the counts and thresholds. A program has these as fields.
std::vector<std::string> method_sentences(const access::Profile& profile,
                                          const Aggregate& aggregate, const Findings& findings);
Caveats report_caveats(const access::Profile& profile, const Aggregate& aggregate,
                       const Findings& findings);
// The method and then the caveats. For a program, only the caveats.
std::vector<std::string> report_header(const access::Profile& profile, const Aggregate& aggregate,
                                       const Findings& findings, bool for_people);
// How to read the tables.
std::vector<std::string> report_notes(const access::Profile& profile, const Findings& findings);
std::string thin_rows_note(const access::Profile& profile);
std::string event_title(const access::EventTraits& event, const RowSums& totals);

}  // namespace memprof::report
