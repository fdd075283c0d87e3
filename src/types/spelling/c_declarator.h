#pragma once

#include <string>

#include "memprof/symbols/debug_info.h"
#include "memprof/types/type.h"

namespace memprof::types {

// Sets the text of a member or base of a C or C++ record. Returns the entry of a type whose
// definition is a part of that text and may not be repeated, or null.
const void* spell_c_member(Member& member, const symbols::Die& entry, const Type& record,
                           symbols::DebugInfo& debug_info);

}  // namespace memprof::types
