#pragma once

#include <span>

#include "screening.h"
#include "sites.h"

namespace memprof::c2c {

// All that there is to say of a line. Its touches have their sites and widths, and are reordered.
Line describe_line(LineTouches touches, const Screening& screening, const Sums& sums,
                   const Census& census, const Sites& sites, const access::NamePool& names);

}  // namespace memprof::c2c
