#pragma once

#include <cstdint>

// The values of sample_regs_user that the timer backend asks for. A sample holds one word for each
// bit, lowest bit first.
namespace memprof::abi {

// ax bx cx dx si di bp sp ip flags, then r8 to r15. The bits between are segment selectors.
inline constexpr std::uint64_t kUserRegistersX86 = 0xff03ff;

// x0 to x30, sp, pc.
inline constexpr std::uint64_t kUserRegistersArm64 = 0x1ffffffff;

}  // namespace memprof::abi
