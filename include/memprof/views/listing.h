#pragma once

#include <cstdint>
#include <functional>

#include "memprof/table/table.h"
#include "memprof/views/view.h"

namespace memprof::views {

// Gives the first `limit` samples in order of time, a row for each, as a run of tables with the
// same columns. There is always one, and each is valid only during its call. Memory grows with how
// far the file is out of order, not with its length. Throws Error.
void list_samples(Analysis& analysis, const Filter& filter, std::uint64_t limit,
                  const std::function<void(const table::Table&)>& on_rows);

}  // namespace memprof::views
