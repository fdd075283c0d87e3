#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "memprof/table/table.h"
#include "memprof/views/view.h"

namespace memprof::views {

struct LayoutOptions {
  std::vector<std::string> types;  // as the user typed them; none for the costliest
  std::size_t most_types = 5;      // of the costliest
  Audience audience = Audience::kPrograms;
  bool verbose = false;  // people also get the method, and latencies beside a wait
};

// A table for each type: its members, holes and cache lines, with the wait for each and its
// accesses. Throws Error if a type was asked for and no sample is in it; without `types`, a
// recording in which no struct is known gives a document with no tables.
table::Document make_layouts(Query& query, const LayoutOptions& options);

}  // namespace memprof::views
