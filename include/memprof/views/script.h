#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "memprof/views/view.h"

namespace memprof::views {

struct LineOutput {
  // Takes some lines, each with a code for each column. Each thread calls a copy of its own.
  std::function<std::string(std::span<const std::uint64_t> codes)> format;
  // Takes what that gives, in order.
  std::function<void(const std::string& text)> write;
};

// Gives the first `limit` samples in order of time, a line for each, to what `start` makes of the
// columns. Memory grows with how far the file is out of order, not with its length. Throws Error.
void list_samples(Query& query, std::uint64_t limit, Audience audience,
                  const std::function<LineOutput(std::vector<table::CodedColumn>)>& start);

}  // namespace memprof::views
