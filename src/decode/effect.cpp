#include "memprof/decode/effect.h"

#include "architecture.h"

namespace memprof::decode {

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
  return architecture_of(set).effect(code, address);
}

}  // namespace memprof::decode
