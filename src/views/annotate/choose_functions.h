#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "memprof/views/annotate.h"

namespace memprof::views {

struct SampledFunction {
  access::NameId sym = access::kNoName;
  access::NameId dso = access::kNoName;
  query::RowSums sums;
};

struct ChosenFunctions {
  CodeCost all;
  std::vector<SampledFunction> functions;  // costliest first
  std::uint64_t left_out = 0;
};

// The costliest, or those that were typed. A function that was inlined everywhere stands for those
// that it is in, which takes a second pass to find.
void choose_functions(Query& query, const AnnotateOptions& options,
                      const std::function<void(ChosenFunctions)>& then);

}  // namespace memprof::views
