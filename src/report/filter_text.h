#pragma once

#include <string>
#include <vector>

#include "memprof/report/filter.h"

namespace memprof::report {

// Says what a filter keeps, for a file that is read far from the command that made it. Empty if it
// keeps everything.
std::vector<std::string> filter_sentences(const Filter& filter);

}  // namespace memprof::report
