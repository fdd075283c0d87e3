#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

namespace memprof {

// The CPUs that this process may run on.
unsigned usable_cpu_count();

// Calls `job(worker, index)` for each index below `count`. Workers claim indices in ascending
// order, and worker 0 is the calling thread. After a job throws no more are claimed, and the
// exception of the lowest index is rethrown, so a failure is the same for any number of workers.
void parallel_for(std::size_t count, unsigned workers,
                  const std::function<void(unsigned worker, std::size_t index)>& job);

// Hears how long work is going, from one thread at a time. `total` is zero if it is not known.
using Progress =
    std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)>;

}  // namespace memprof
