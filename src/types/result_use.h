#pragma once

#include "function.h"
#include "memprof/types/debug_types.h"
#include "program.h"

namespace memprof::types {

// Follows the result of a call forwards, through the function that makes it.
ResultUse follow_result(Program& program, Function& function, const ValueGraph::Call& call);

}  // namespace memprof::types
