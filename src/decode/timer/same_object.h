#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "architecture.h"

// A load that overwrote its own address register has no address, but its object may still be known.
namespace memprof::decode {

// The load at `offset` reads `operand`. This gives, for the registers as it leaves them, the same
// field of another element of that object or list. Nothing unless the code shows one.
std::optional<MemoryOperand> same_object_operand(InstructionSet set, const FunctionLayout& function,
                                                 std::size_t offset, MemoryOperand operand);

// Zero if the registers hold what ends a list: a null pointer or a negative index.
std::uint64_t same_object_address(const MemoryOperand& operand, Bytes registers);

}  // namespace memprof::decode
