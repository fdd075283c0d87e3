#pragma once

#include <optional>

#include "memprof/symbols/die.h"
#include "memprof/types/type.h"

namespace memprof::types {

using symbols::Die;

// A data member or base class, placed. Nothing if its place is not a constant.
std::optional<Member> place_member(const Die& die, const Type& type);

// Sorts a struct's members, settles their sizes, and drops those that take no room or do not fit.
void arrange_members(Type& record);

}  // namespace memprof::types
