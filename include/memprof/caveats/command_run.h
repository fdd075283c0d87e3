#pragma once

#include <optional>
#include <string>

#include "memprof/perfdata/notes.h"

// What a reader must know of the run behind a recording. Clauses start in lower case.
namespace memprof::caveats {

// Nothing if the command succeeded.
std::optional<std::string> ending_clause(const perfdata::CommandRun& run);

// The CPU time that no tick stands for, against that which the ticks do. Zero if it is usual.
double unticked_ratio(const perfdata::CommandRun& run);
// Nothing if that is zero.
std::optional<std::string> unticked_clause(const perfdata::CommandRun& run);

}  // namespace memprof::caveats
