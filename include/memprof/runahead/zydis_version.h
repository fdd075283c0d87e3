#pragma once

#include "memprof/runahead/runahead.h"

namespace memprof::runahead {

// Whether they are all there, and of the version that memprof was built with.
bool is_usable(const ZydisFunctions& zydis);

}  // namespace memprof::runahead
