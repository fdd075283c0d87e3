#pragma once

#include <cstdint>
#include <span>

#include "memprof/runahead/runahead.h"
#include "runahead/measuring/streams.h"

// The interpreter is far too slow to show how fast a scan's lines arrive, and that depends on the
// prefetchers, the TLB, where the array lives and what else uses the bus. So a burst ends by
// *rehearsing* its scans: a native loop with as much work loads their next lines, and then loads
// one line as often. The difference is what the program's loop waits.
namespace memprof::runahead {

// Gives the scans among `stalls` their times, where that is safe and would be true.
void rehearse_scans(std::span<Stall> stalls, const Streams& streams,
                    const Environment& environment);

}  // namespace memprof::runahead
