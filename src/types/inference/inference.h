#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "flow/function.h"
#include "flow/strides.h"
#include "memprof/types/claim.h"
#include "memprof/types/debug_types.h"
#include "program.h"

namespace memprof::types {

inline constexpr std::uint32_t kPointerWidth = 8;

// What an access of `width` bytes to `address` touches, when it is made at `position`.
std::optional<Claim> type_at_address(DebugProgram& program, Function& function, Position position,
                                     Value address, std::uint32_t width);

// Whether the address was worked out from a pointer to bytes.
bool is_from_byte_pointer(DebugProgram& program, Function& function, Position position,
                          Value address, std::uint32_t width);

// For an access that has no type.
InstructionType::ByteUse byte_use_at(DebugProgram& program, Function& function, Position position,
                                     Value address, std::uint32_t width);
// For libc's string functions, which are written in assembly.
InstructionType::ByteUse byte_use_of_function(std::string_view symbol);

struct Placed {
  Claim claim;
  // It reaches into a later element than the loop's step shows there to be, as an unrolled loop
  // does; but so does one over larger structs that start with this type.
  bool is_doubtful = false;
};

// `distance` is from a pointer to the type, which may point into an array of them. Nothing unless
// every stride is explained by an array, and the access is one that a compiler could have made.
std::optional<Placed> place_from_pointer(const Type& type, StridedOffset distance,
                                         std::uint32_t width);

// The same for a variable, outside of which nothing is known.
std::optional<Claim> place_in_variable(const Type& type, const StridedOffset& distance,
                                       std::uint32_t width, Evidence evidence);

// The largest part of the first that the second is in too.
std::optional<Claim> common_part(const Claim& first, const Claim& second, std::uint32_t width);

// What Rust's library says of a call that is made inside it.
struct RustAllocation {
  const Type* type = nullptr;    // the T of the Vec<T>, VecDeque<T> or Box<T> that makes it
  bool is_in_allocator = false;  // no function there knows more than a size, and a caller may
};
RustAllocation rust_allocation(DebugProgram& program, std::uint64_t call_address);

// The next three give what the declarations say of one call, or null.

// T, if the call is made in std::allocator<T>::allocate, inlined or not, or its entry says that it
// allocates a T. For the code of std::string, which has no debug info, it is a byte.
const Type* allocated_type(DebugProgram& program, const Function& function, Position call);

// What the result points to.
const Type* result_pointee(DebugProgram& program, const Function& function, Position call);

// What the argument in the register of that number points to. A constructor's first is its class.
const Type* argument_pointee(DebugProgram& program, const Function& function, Position call,
                             std::size_t number);

// Whether the register of that number holds an argument that may be a size.
bool takes_size_at(DebugProgram& program, const Function& function, Position call,
                   std::size_t number);

// Follows the result of a call forwards, through the function that makes it, to learn its type.
// So it keeps exact offsets and loses the pointer at any other arithmetic. decode::follow_result,
// which tells allocators from their users, keeps no offsets and follows a pointer through masks.
ResultUse use_of_result(DebugProgram& program, Function& function,
                        const ValueGraph::CallSite& call);

}  // namespace memprof::types
