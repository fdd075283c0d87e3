#pragma once

#include "runahead/decoder/instruction.h"

namespace memprof::runahead {

// Decodes the general-purpose instructions, and leaves any other as Op::kUndecoded. Zydis takes
// over ten times as long, and a large program runs too much code for a cache to hide that.
void decode_integer(const CodeBytes& code, Instruction& instruction);

}  // namespace memprof::runahead
