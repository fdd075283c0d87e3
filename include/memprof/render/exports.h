#pragma once

#include <iosfwd>

#include "memprof/table/page.h"
#include "memprof/table/stack_profile.h"

// The formats that only `report` has, since they need more than tables.
namespace memprof::render {

// One file that needs nothing else, of under 5 MB: names and then rows are cut until it is.
// Throws Error.
void write_html(std::ostream& out, const table::Page& page);
// Binary: gzip of a protobuf. Throws Error.
void write_pprof(std::ostream& out, const table::StackProfile& profile);
// The input of flame graph tools, with the profile's chosen measure as the weight.
void write_folded(std::ostream& out, const table::StackProfile& profile);

}  // namespace memprof::render
