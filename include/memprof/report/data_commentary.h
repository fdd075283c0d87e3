#pragma once

#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/table/table.h"

// What a report says in words about the names of data.
namespace memprof::report {

// What heap tracking cost the recording and, for a report that names data, why heap objects lack
// names where any do.
std::vector<std::string> heap_caveats(const access::Profile& profile, bool names_data);
std::vector<table::Field> heap_fields(const access::Profile& profile);

}  // namespace memprof::report
