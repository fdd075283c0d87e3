#pragma once

#include <array>
#include <optional>

#include "costs.h"
#include "memprof/base/error.h"

// What can make a comparison mislead.
namespace memprof::diff {

// Throws an Error that says how the two differ, unless they sampled the same thing. Their rates may
// differ, since each sample stands for its period.
void require_comparable(const access::Profile& before, const access::Profile& after,
                        const std::array<std::string, 2>& names);
Error no_samples_error(const RecordingCosts& costs);

// Adds one whose text names the recording.
void add_warning(table::Caveats& warnings, std::string_view id, const Side& side,
                 const std::string& clause);
// Whatever one side lacks would pass for a cure, or a cause.
table::Caveats warnings_of(const Side& side, const query::SortKeys& keys);
// Those about the two together.
table::Caveats warnings_of(const Side& before, const Side& after, const query::SortKeys& keys);

// These are for a gate, which `flag` asked for. A part of a run would pass for a faster one.
void require_whole_runs(const Side& before, const Side& after, std::string_view flag);
// If a binary has lost its names in `before` alone.
std::optional<Error> lost_names_error(const Side& before, const Side& after, std::string_view flag);

}  // namespace memprof::diff
