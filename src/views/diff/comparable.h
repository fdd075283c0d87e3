#pragma once

#include "memprof/access/profile.h"

namespace memprof::diff {

// Throws an Error that says how the two differ, unless they sampled the same thing. Their rates may
// differ, since each sample stands for its period.
void require_comparable(const access::Profile& before, const access::Profile& after);

}  // namespace memprof::diff
