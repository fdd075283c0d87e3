#pragma once

#include <vector>

#include "memprof/access/profile.h"
#include "memprof/views/annotate.h"

namespace memprof::views {

// A function as people read it: a table for each of its files. The key columns `own_line` and
// `insn` are not shown.
std::vector<table::Table> listing_tables(const AnnotatedFunction& function, const CodeCost& all,
                                         const access::Profile& profile,
                                         const AnnotateOptions& options);

}  // namespace memprof::views
