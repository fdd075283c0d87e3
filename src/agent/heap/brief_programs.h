#pragma once

#include <cstddef>

// A process's first stacks cost it more than a millisecond's work does, and its first credit
// (budget.h) pays for that. A script that runs one small program thousands of times would be given
// that credit as often. So the channel keeps count of each program's brief runs. After enough in a
// row, its processes skip their small blocks until they turn out to last.
namespace memprof::agent::heap {

// As the process starts.
void look_up_earlier_runs();
// Whether a block is skipped for that reason.
bool is_in_brief_run(std::size_t size);
// As it exits.
void count_this_run();

}  // namespace memprof::agent::heap
