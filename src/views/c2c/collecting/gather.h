#pragma once

#include <cstdint>
#include <functional>

#include "collecting/contexts.h"

namespace memprof::c2c {

// Where some lines are in a list, by their ids.
using LineIndex = Memo<std::size_t>;

// Which samples to gather, and what to do with them.
struct Gathering {
  std::uint32_t line_size = 0;
  std::uint64_t most_bytes = 0;
  // With these two, only those lines are wanted, and their samples get contexts and widths.
  const LineIndex* lines = nullptr;
  ContextTable* contexts = nullptr;
  // It may reorder the samples. It is called from every worker at once.
  std::function<void(unsigned worker, const GatheredLine& line)> on_line;
  std::function<void()> then;
};

// Gives the samples of each line that has any evidence, after the query's next pass. It adds more
// passes if they do not fit in memory.
void gather_lines(query::Query& query, Gathering gathering);

}  // namespace memprof::c2c
