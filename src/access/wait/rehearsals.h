#pragma once

#include <span>

#include "wait/execution.h"

namespace memprof::access {

// A rehearsal lasts microseconds, so it is noisy, and not every burst has one. This gives each scan
// the mean of the rehearsals around it that have its step. `executions` are all those of one
// instruction, by clock.
void pool_rehearsals(std::span<Execution> executions);

}  // namespace memprof::access
