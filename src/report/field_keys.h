#pragma once

#include <string>
#include <vector>

#include "memprof/report/aggregate.h"

// The keys that come from DWARF types, and what a report says of how far they got.
namespace memprof::report {

void field_names(KeyReader& reader, access::Batch batch, Values out);
void type_names(KeyReader& reader, access::Batch batch, Values out);
void type_offsets(KeyReader& reader, access::Batch batch, Values out);

}  // namespace memprof::report
