#pragma once

#include "costs.h"

// What can make a comparison mislead.
namespace memprof::diff {

// Throws an Error that says how the two differ, unless they sampled the same thing. Their rates may
// differ, since each sample stands for its period.
void require_comparable(const access::Profile& before, const access::Profile& after);

// Adds one whose text names the recording.
void add_warning(table::Caveats& warnings, std::string_view id, const Side& side,
                 const std::string& clause);
table::Caveats warnings_of(const Side& before, const Side& after, const query::SortKeys& keys);

// These throw Error, for --fail-above. A part of a run would pass for a faster one.
void require_whole_runs(const Side& before, const Side& after);
// What has lost its name in `before` would pass for new in `after`.
void require_earlier_names(const Side& before, const Side& after);

}  // namespace memprof::diff
