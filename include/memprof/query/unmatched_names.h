#pragma once

#include <string>
#include <vector>

#include "memprof/query/filter.h"

namespace memprof::query {

// A warning for each thread, binary or function in the filter that no sample of the whole recording
// has, with the name that was probably meant. It takes a pass if there are names. Throws Error.
std::vector<std::string> unmatched_names(Analysis& analysis, const Filter& filter);

}  // namespace memprof::query
