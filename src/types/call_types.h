#pragma once

#include "function.h"
#include "program.h"

// What the declarations say of one call. Each gives null where they say nothing.
namespace memprof::types {

// T, if the call is made in std::allocator<T>::allocate, inlined or not, or its entry says that it
// allocates a T.
const Type* allocated_type(Program& program, const Function& function, Position call);

// What the result points to.
const Type* result_pointee(Program& program, const Function& function, Position call);

// What the argument in the register of that number points to. A constructor's first is its class.
const Type* argument_pointee(Program& program, const Function& function, Position call,
                             std::size_t number);

}  // namespace memprof::types
