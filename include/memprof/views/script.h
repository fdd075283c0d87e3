#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "memprof/views/view.h"

namespace memprof::views {

// Takes a code for each column.
using OnLine = std::function<void(std::span<const std::uint64_t> codes)>;

// Gives the first `limit` samples in order of time, a line for each, to what `start` makes of the
// columns. Memory grows with how far the file is out of order, not with its length. Throws Error.
void list_samples(Query& query, std::uint64_t limit, Audience audience,
                  const std::function<OnLine(std::vector<table::CodedColumn>)>& start);

}  // namespace memprof::views
