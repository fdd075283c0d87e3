#pragma once

#include <string>
#include <vector>

#include "memprof/query/filter.h"

namespace memprof::query {

// Says what a filter keeps, for a file that is read far from the command that made it. Empty if it
// keeps everything.
std::vector<std::string> filter_sentences(const Filter& filter);

}  // namespace memprof::query
