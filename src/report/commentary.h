#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/report/aggregate.h"
#include "memprof/report/provenance.h"
#include "memprof/table/table.h"

// What a report says in words: what was sampled, what is left out, and how to read the tables.
namespace memprof::report {

// What the tables turned out to hold.
struct Findings {
  std::uint64_t samples = 0;
  bool has_latency = false;
  bool has_thin_rows = false;
  bool has_level_split = false;
  bool has_streaming = false;
  bool has_callers = false;
  bool has_nameless_code = false;
  bool has_remainder = false;
  bool names_heap = false;
  SortKeys unknown_keys;         // that no sample has a value for
  std::string_view keys_to_try;  // if a timer was asked what it cannot know
};

std::vector<table::Field> report_fields(const access::Profile& profile, const Aggregate& aggregate);
// For a program, only the caveats: the rest is among the fields.
std::vector<std::string> report_header(const access::Profile& profile, const Aggregate& aggregate,
                                       const Findings& findings, bool for_people);
std::vector<std::string> report_notes(const access::Profile& profile, const Findings& findings);
std::string event_title(const access::EventTraits& event, Totals totals);
// Why the timer's samples or the probe's ticks lack data addresses. Empty if none does.
std::string missing_address_sentence(const access::Profile& profile);

}  // namespace memprof::report
