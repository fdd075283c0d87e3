#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/caveats/caveats.h"
#include "memprof/caveats/provenance.h"
#include "memprof/table/table.h"
#include "summary/findings.h"

// What a report says in words: what was sampled, and how to read the tables.
namespace memprof::views {

std::vector<table::Field> report_fields(const Query& query);
// What was recorded and how, with the counts and thresholds. A program has these as fields.
std::vector<std::string> method_sentences(const Query& query, const Findings& findings);
table::Caveats report_caveats(const Query& query, const Findings& findings);
// How to read the tables.
std::vector<std::string> report_notes(const access::Profile& profile, const Findings& findings);
std::string thin_rows_note(const access::Profile& profile);
std::string event_title(const access::EventTraits& event, const RowSums& totals);

}  // namespace memprof::views
