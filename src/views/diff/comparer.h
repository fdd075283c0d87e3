#pragma once

#include "reading.h"

namespace memprof::diff {

// Of the totals that decide, in shares of the earlier one, which is not zero. `runs` is null
// unless the reading is a mean of those.
Difference total_change(const Reading& reading, const Options& options, const PairedRuns* runs);

struct Judgement {
  Comparison comparison;
  bool has_open_rows = false;  // more runs might take a row past Options::fail_row_above
};

// `sources` say where each total is from: "in perf.data". Throws Error.
Judgement judge(Reading reading, const Options& options, const PairedRuns* runs,
                const BeforeAndAfter<std::string>& sources);

}  // namespace memprof::diff
