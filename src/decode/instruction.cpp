#include "memprof/decode/instruction.h"

#include <elf.h>

#include "architecture.h"
#include "memprof/decode/effect.h"

namespace memprof::decode {
namespace {

std::uint64_t extend_index(std::uint64_t value, IndexWidth width) {
  switch (width) {
    case IndexWidth::kUnsigned32:
      return static_cast<std::uint32_t>(value);
    case IndexWidth::kSigned32:
      return static_cast<std::uint64_t>(static_cast<std::int32_t>(value));
    case IndexWidth::kFull:
      break;
  }
  return value;
}

}  // namespace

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

std::optional<DecodedInstruction> decode_instruction(InstructionSet set, Bytes code) {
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

std::optional<std::uint64_t> register_value(Bytes registers, RegisterSlot slot) {
  if (slot >= registers.size() / sizeof(std::uint64_t)) {
    return std::nullopt;
  }
  return load<std::uint64_t>(&registers[slot * sizeof(std::uint64_t)]);
}

std::optional<std::uint64_t> MemoryOperand::address(Bytes registers, std::uint64_t pc) const {
  const auto base_value = base ? register_value(registers, *base) : (pc_relative ? pc : 0);
  const auto index_value = index ? register_value(registers, *index) : 0;
  if (!base_value || !index_value) {
    return std::nullopt;
  }
  const std::uint64_t scaled =
      extend_index(*index_value, index_width) * static_cast<std::uint64_t>(scale);
  return (*base_value + scaled + static_cast<std::uint64_t>(displacement)) & address_mask;
}

}  // namespace memprof::decode
