#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "memprof/views/view.h"

namespace memprof::views {

// Takes some lines, each with a code for each column. It is called from one thread at a time.
using OnLines = std::function<void(std::span<const std::uint64_t> codes)>;

// Gives the first `limit` samples in order of time, a line for each, to what `start` makes of the
// columns. Memory grows with how far the file is out of order, not with its length. Throws Error.
void list_samples(Query& query, std::uint64_t limit, Audience audience,
                  const std::function<OnLines(std::vector<table::CodedColumn>)>& start);

}  // namespace memprof::views
