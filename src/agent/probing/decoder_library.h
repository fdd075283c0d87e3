#pragma once

#include <optional>

#include "memprof/runahead/runahead.h"

// Zydis, which bursts need for vector and rare instructions. To load it with dlopen at start-up
// would make a short process a third slower, and dlopen is not safe in a tick. So the agent maps
// the library itself when the first burst is due, which also keeps it out of the loader's lists.
namespace memprof::agent::probing {

// On the agent's own stack. Only the first call does anything, and gives true.
bool load_decoder();

// In the child of a fork, which lacks the thread that was at it.
void forget_decoder_in_loading();

// Empty until it has been tried. The functions are null if that failed.
std::optional<runahead::ZydisFunctions> decoder();

}  // namespace memprof::agent::probing
