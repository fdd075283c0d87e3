#pragma once

#include "wait/evidence_set.h"

namespace memprof::access {

// A burst sees that a line is contended only if another thread writes it just then. Often none
// does: all threads' ticks come with the kernel's, so the others are in bursts too, or they are
// waiting for the lock or the queue of the thread that has stopped. So where bursts saw a line
// contended, the hits that others counted on it at about that time are taken for misses too.
//
// That is too long a time for threads that stop and start. So where a line was contended only while
// its threads ran together, its executions also get those as their rivals.
void spread_contention(EvidenceSet::Instructions& instructions, const RunningThreads& running,
                       const TimedMachine& machine);

}  // namespace memprof::access
