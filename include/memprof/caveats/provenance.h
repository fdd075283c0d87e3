#pragma once

#include <string>
#include <vector>

#include "memprof/access/profile.h"

// Where a recording comes from, in the words that open a report.
namespace memprof::caveats {

// Empty if no event samples memory accesses.
std::string backend_of(const access::Profile& profile);
// What weights are counted in, as a plural.
std::string latency_unit(const access::Profile& profile);

std::string describe_origin(const access::Profile& profile);

}  // namespace memprof::caveats
