#pragma once

#include <cstdint>
#include <optional>

#include "function.h"
#include "memprof/types/claim.h"
#include "program.h"

namespace memprof::types {

inline constexpr std::uint32_t kPointerWidth = 8;

// What an access of `width` bytes to `address` touches, when it is made at `position`. This follows
// the address back to every variable, global and call that it comes from, within a fixed number of
// steps, and gives nothing unless they agree.
std::optional<Claim> type_at_address(Program& program, Function& function, Position position,
                                     Value address, std::uint32_t width);

}  // namespace memprof::types
