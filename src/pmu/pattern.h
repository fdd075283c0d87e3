#pragma once

#include <string>

namespace memprof::pmu {

// The patterns of mapfiles and of Compat are POSIX extended regular expressions. They match the
// whole of a text, in any case of letters.

// False also for one that would take the C library too much memory to compile.
bool is_valid_pattern(const std::string& pattern);
// False for a pattern that is not valid.
bool matches_pattern(const std::string& pattern, const std::string& text);

}  // namespace memprof::pmu
