#pragma once

#include <span>
#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/caveats/caveats.h"
#include "memprof/table/table.h"

// What a report says in words about the names of data.
namespace memprof::caveats {

// Why heap objects lack names, where any do.
Caveats heap_name_caveats(const access::Profile& profile,
                          std::span<const std::string> partly_followed_sites = {});
// What heap tracking cost the recording.
Caveats heap_cost_caveats(const access::Profile& profile);
std::vector<table::Field> heap_fields(const access::Profile& profile);

}  // namespace memprof::caveats
