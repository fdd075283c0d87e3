#pragma once

#include <cstdint>
#include <optional>

#include "memprof/base/bytes.h"
#include "memprof/decode/instruction.h"

// An instruction that faults has not run, and runs again when the kernel returns. x86 marks that
// with the resume flag of the saved registers, so a tick in the fault's handler, or one that was
// held until its end, can be told from a tick that followed an instruction. arm64 has no such mark.
namespace memprof::decode {

// The address of the instruction that is to run again, if the user registers of a sample say so.
std::optional<std::uint64_t> resumed_instruction(Bytes registers);

// Which access of a resumed instruction faulted. Nothing if it was only interrupted in place.
std::optional<DataAccess> faulting_access(const Instruction& resumed, Bytes registers);

}  // namespace memprof::decode
