#include "memprof/decode/instruction.h"

#include <elf.h>

#include "architecture.h"
#include "memprof/decode/effect.h"

namespace memprof::decode {

const InstructionSetOps& ops_of(InstructionSet set) {
  static constexpr InstructionSetOps kX86 = {
      x86::decode,  x86::effect,          x86::text,
      x86::lay_out, x86::find_references, x86::short_branches_to};
  static constexpr InstructionSetOps kArm64 = {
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
  return ops_of(set).decode(code);
}

std::optional<std::string> instruction_text(InstructionSet set, Bytes code, std::uint64_t address) {
  return ops_of(set).text(code, address);
}

const CallingConvention& calling_convention(InstructionSet set) {
  // DWARF counts rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8...
  static constexpr CallingConvention kSystemV{.stack_pointer = 7,
                                              .frame_pointer = 6,
                                              .result = 0,
                                              .arguments = {5, 4, 1},
                                              .results = 0x3,
                                              .clobbered = 0x0f37,
                                              .frame_address = 8};
  static constexpr CallingConvention kAapcs{.stack_pointer = 31,
                                            .frame_pointer = 29,
                                            .result = 0,
                                            .arguments = {0, 1, 2},
                                            .results = 0x3,
                                            .clobbered = 0x4007ffff,
                                            .frame_address = 0};
  return set == InstructionSet::kX86 ? kSystemV : kAapcs;
}

std::optional<Effect> decode_effect(InstructionSet set, Bytes code, std::uint64_t address) {
  return ops_of(set).effect(code, address);
}

}  // namespace memprof::decode
