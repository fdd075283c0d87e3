#pragma once

#include "memprof/symbols/system_source.h"

namespace memprof::access {

using symbols::is_system_source;

}  // namespace memprof::access
