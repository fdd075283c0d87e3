#pragma once

#include <span>

#include "memprof/symbols/debug_info.h"
#include "memprof/types/type.h"

namespace memprof::types {

// Sets the `source` of a record and of its members, which are still in the order of their
// `entries`. All else about them is known by then, their alignments too.
void read_source(Type& record, const symbols::Die& die, std::span<const symbols::Die> entries,
                 symbols::DebugInfo& debug_info);

}  // namespace memprof::types
