#pragma once

#include "function.h"
#include "memprof/types/debug_types.h"
#include "program.h"

namespace memprof::types {

// Follows the result of a call forwards, through the function that makes it, to learn its type.
// So it keeps exact offsets and loses the pointer at any other arithmetic. decode::follow_result,
// which tells allocators from their users, keeps no offsets and follows a pointer through masks.
ResultUse use_of_result(Program& program, Function& function, const ValueGraph::Call& call);

}  // namespace memprof::types
