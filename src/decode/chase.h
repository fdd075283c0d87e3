#pragma once

#include <cstddef>

#include "architecture.h"

namespace memprof::decode {

// Whether the load at `offset` is in a loop that brings the registers of its address back to it as
// it left them. Those registers then give the address of its next access. Copies are followed, to
// other registers and to a stack slot. Safe on any bytes, and bounded.
bool is_chase(InstructionSet set, const FunctionLayout& function, std::size_t offset);

}  // namespace memprof::decode
