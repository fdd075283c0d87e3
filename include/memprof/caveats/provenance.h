#pragma once

#include <optional>
#include <string>

#include "memprof/access/profile.h"
#include "memprof/perfdata/notes.h"

// Where a recording comes from, in the words that open a report.
namespace memprof::caveats {

// Empty if no event samples memory accesses.
std::string backend_of(const access::Profile& profile);
// What weights are counted in, as a plural.
std::string latency_unit(const access::Profile& profile);

// Whether `top` made it, to show or to save. It then holds only the last seconds of a run.
bool is_window(const access::Profile& profile);

std::string describe_origin(const access::Profile& profile);

// What a reader must know of the run behind a recording. Clauses start in lower case.
// Nothing if the command succeeded.
std::optional<std::string> ending_clause(const perfdata::CommandRun& run);

// The CPU time that no tick stands for, against that which the ticks do. Zero if it is usual.
double unticked_ratio(const perfdata::CommandRun& run);
// Nothing if that is zero.
std::optional<std::string> unticked_clause(const perfdata::CommandRun& run,
                                           const perfdata::ProbeNotes& notes);

}  // namespace memprof::caveats
