#include "memprof/decode/instruction.h"

#include <elf.h>

#include "architecture.h"
#include "arm64/arm64.h"
#include "x86/x86.h"

namespace memprof::decode {

const Architecture& architecture_of(InstructionSet set) {
  static constexpr Architecture kX86 = {x86::decode,  x86::effect,          x86::text,
                                        x86::lay_out, x86::find_references, x86::short_branches_to};
  static constexpr Architecture kArm64 = {
      arm64::decode,
      arm64::effect,
      arm64::text,
      arm64::lay_out,
      arm64::find_references,
      [](std::uint64_t, const CodeImage&) { return std::vector<std::uint64_t>(); }};
  return set == InstructionSet::kX86 ? kX86 : kArm64;
}

std::optional<InstructionSet> instruction_set_of(bool is_64_bit, std::uint16_t machine) {
  if (is_64_bit && machine == EM_X86_64) {
    return InstructionSet::kX86;
  }
  if (is_64_bit && machine == EM_AARCH64) {
    return InstructionSet::kArm64;
  }
  return std::nullopt;
}

std::optional<Instruction> decode_instruction(InstructionSet set, Bytes code) {
  return architecture_of(set).decode(code);
}

std::optional<std::string> instruction_text(InstructionSet set, Bytes code, std::uint64_t address) {
  return architecture_of(set).text(code, address);
}

}  // namespace memprof::decode
