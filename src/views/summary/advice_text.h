#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "advice/finding.h"
#include "memprof/table/table.h"

// Findings as people read them, for `advise` and for the views that carry the top ones.
namespace memprof::views {

// "Splitting x from the rest of Particle should save 25% to 60% of the CPU time."
std::string advice_sentence(const advice::Finding& finding, const advice::Advice& advice);

inline constexpr std::string_view kPointerToAdvise = " Details: memprof advise";

// A sentence for each of the top findings, as many as take a few lines of that width, with room
// for that pointer.
std::vector<std::string> top_advice(const advice::Advice& advice, std::size_t width);

// A block with no rows for each of the first `most` findings, and the notes that go with them.
table::Document advice_blocks(const advice::Advice& advice, std::size_t most);

}  // namespace memprof::views
