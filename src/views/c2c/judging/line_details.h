#pragma once

#include "collecting/contexts.h"
#include "judging/screening.h"

namespace memprof::c2c {

// All that there is to say of a line. Its samples have their contexts and widths, and are
// reordered.
SharedLine describe_line(const GatheredLine& gathered, const Screening& screening,
                         const SampleSums& sums, const RunSummary& summary,
                         const ContextTable& contexts, const access::NamePool& names);

}  // namespace memprof::c2c
