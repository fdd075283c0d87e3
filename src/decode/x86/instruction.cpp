#include <algorithm>
#include <array>

#include <Zydis/Zydis.h>

#include "architecture.h"
#include "decoded.h"

namespace memprof::decode::x86 {
namespace {

std::optional<RegisterSlot> slot_of(ZydisRegister any_width) {
  constexpr auto kSampled =
      std::to_array({ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RDX,
                     ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
                     ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_RFLAGS, ZYDIS_REGISTER_R8,
                     ZYDIS_REGISTER_R9, ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11, ZYDIS_REGISTER_R12,
                     ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15});
  const auto found = std::ranges::find(
      kSampled, ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, any_width));
  if (found == kSampled.end()) {
    return std::nullopt;
  }
  return static_cast<RegisterSlot>(found - kSampled.begin());
}

Flow flow_of(const ZydisDecodedInstruction& info) {
  switch (info.meta.category) {
    case ZYDIS_CATEGORY_CALL:
      return Flow::kCall;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_UNCOND_BR:
      return Flow::kJump;
    case ZYDIS_CATEGORY_COND_BR:
      // Jcc is 7x or 0F 8x. The others here, such as loop and xbegin, write registers.
      return (info.opcode >> 4) == 7 || (info.opcode >> 4) == 8 ? Flow::kBranch : Flow::kNext;
    default:
      return Flow::kNext;
  }
}

// These name an address but move no data for the program.
bool is_hint(const ZydisDecodedInstruction& info) {
  switch (info.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_MPX:
      return true;
    default:
      return info.mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
  }
}

// A mask may have left the bytes at the operand's address untouched.
bool is_masked(const ZydisDecodedInstruction& info) {
  switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
      return true;
    default:
      return info.avx.mask.reg != ZYDIS_REGISTER_NONE && info.avx.mask.reg != ZYDIS_REGISTER_K0;
  }
}

// The address is not the one that the operand spells.
bool has_irregular_address(const ZydisDecoded& decoded) {
  switch (decoded.info.mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
      return decoded.operands()[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    case ZYDIS_MNEMONIC_XLAT:
    case ZYDIS_MNEMONIC_ENTER:
      return true;
    default:
      return decoded.info.meta.category == ZYDIS_CATEGORY_AMX_TILE;
  }
}

bool writes(Operands operands, std::optional<RegisterSlot> slot) {
  return slot && std::ranges::any_of(operands, [&](const ZydisDecodedOperand& operand) {
           return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_written(operand) &&
                  slot_of(operand.reg.value) == slot;
         });
}

MemoryOperand operand_as_spelled(const ZydisDecoded& decoded,
                                 const ZydisDecodedOperandMem& memory) {
  MemoryOperand operand{.index = slot_of(memory.index),
                        .scale = static_cast<std::int8_t>(memory.scale),
                        .displacement = memory.disp.value};
  if (memory.base == ZYDIS_REGISTER_RIP || memory.base == ZYDIS_REGISTER_EIP) {
    operand.pc_relative = true;
    operand.displacement += decoded.info.length;
  } else {
    operand.base = slot_of(memory.base);
  }
  if (decoded.info.address_width == 32) {
    operand.address_mask = UINT32_MAX;
  }
  return operand;
}

// Zydis spells the stack slot of a push or a call as the stack pointer, which has yet to move.
MemoryOperand operand_before(const ZydisDecoded& decoded, const ZydisDecodedOperand& memory) {
  MemoryOperand operand = operand_as_spelled(decoded, memory.mem);
  const ZydisInstructionCategory category = decoded.info.meta.category;
  const bool is_explicit = memory.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
  const std::int64_t size = decoded.info.operand_width / 8;
  if (!is_explicit && (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_CALL)) {
    operand.displacement = -size;
  } else if (is_explicit && category == ZYDIS_CATEGORY_POP &&
             operand.base == slot_of(ZYDIS_REGISTER_RSP)) {
    operand.displacement += size;
  }
  return operand;
}

// Push, pop and leave move the stack pointer by a known amount, so that change can be undone.
std::optional<DataAccess> stack_access(const ZydisDecoded& decoded,
                                       const ZydisDecodedOperand& memory, std::uint8_t op) {
  const bool pushes = decoded.info.meta.category == ZYDIS_CATEGORY_PUSH;
  if (!pushes && decoded.info.meta.category != ZYDIS_CATEGORY_POP &&
      decoded.info.mnemonic != ZYDIS_MNEMONIC_LEAVE) {
    return std::nullopt;
  }
  const auto stack_pointer = slot_of(ZYDIS_REGISTER_RSP);
  const std::int64_t size = decoded.info.operand_width / 8;
  if (memory.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
    // A push works out its operand before the move, and a pop after it.
    MemoryOperand operand = operand_as_spelled(decoded, memory.mem);
    operand.displacement += pushes && operand.base == stack_pointer ? size : 0;
    return DataAccess::at(operand, op);
  }
  if (writes(decoded.operands().first(decoded.info.operand_count_visible), stack_pointer)) {
    return DataAccess::without_address(TimerGap::kOverwritten, op);
  }
  return DataAccess::at({.base = stack_pointer, .displacement = pushes ? 0 : -size}, op);
}

bool repeats(const ZydisDecoded& decoded) {
  return decoded.info.meta.category == ZYDIS_CATEGORY_STRINGOP &&
         decoded.has(ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

// Of two memory operands this takes the first: the one spelled out, or the destination of movs.
const ZydisDecodedOperand* accessed_operand(const ZydisDecoded& decoded) {
  const Operands operands = decoded.operands();
  const auto memory = std::ranges::find_if(operands, [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN;
  });
  return memory == operands.end() || is_hint(decoded.info) ? nullptr : &*memory;
}

std::uint16_t access_width_of(const ZydisDecoded& decoded) {
  const ZydisDecodedOperand* const memory = accessed_operand(decoded);
  const bool is_whole =
      memory != nullptr && memory->mem.type != ZYDIS_MEMOP_TYPE_VSIB && !is_masked(decoded.info);
  return static_cast<std::uint16_t>(is_whole ? memory->size / 8 : 0);
}

DataAccess access_before(const ZydisDecoded& decoded, const ZydisDecodedOperand* memory) {
  if (memory == nullptr) {
    return {};
  }
  const auto op = static_cast<std::uint8_t>(
      ((memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 ? abi::kOpLoad : 0) |
      (is_written(*memory) ? abi::kOpStore : 0));
  if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB || is_masked(decoded.info)) {
    return DataAccess::without_address(TimerGap::kVector, op);
  }
  if (memory->mem.segment == ZYDIS_REGISTER_FS || memory->mem.segment == ZYDIS_REGISTER_GS) {
    return DataAccess::without_address(TimerGap::kThreadLocal, op);
  }
  const bool is_string = decoded.info.meta.category == ZYDIS_CATEGORY_STRINGOP;
  if (op == 0 || has_irregular_address(decoded) ||
      (is_string && decoded.info.address_width != 64)) {
    return DataAccess::without_address(TimerGap::kUnsupported, op);
  }
  return DataAccess::at(operand_before(decoded, *memory), op);
}

DataAccess access_after(const ZydisDecoded& decoded, const DataAccess& before) {
  if (before.gap || repeats(decoded)) {
    return before;
  }
  if (const auto on_stack = stack_access(decoded, *accessed_operand(decoded), before.op)) {
    return *on_stack;
  }
  if (decoded.info.meta.category == ZYDIS_CATEGORY_STRINGOP ||
      writes(decoded.operands(), before.operand.base) ||
      writes(decoded.operands(), before.operand.index)) {
    return DataAccess::without_address(TimerGap::kOverwritten, before.op);
  }
  return before;
}

std::optional<DataAccess> string_source_of(const ZydisDecoded& decoded) {
  const Operands operands = decoded.operands();
  if (decoded.info.meta.category != ZYDIS_CATEGORY_STRINGOP ||
      operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY ||
      operands[1].type != ZYDIS_OPERAND_TYPE_MEMORY) {
    return std::nullopt;
  }
  return access_before(decoded, &operands[1]);
}

// The forms that load and that Intel or AMD cores fuse with a branch.
bool can_fuse(const ZydisDecodedInstruction& info, const DataAccess& access) {
  constexpr auto kFusing =
      std::to_array({ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_TEST, ZYDIS_MNEMONIC_ADD,
                     ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_AND});
  return access.op == abi::kOpLoad && info.raw.imm[0].size == 0 &&
         std::ranges::find(kFusing, info.mnemonic) != kFusing.end();
}

}  // namespace

std::optional<DecodedInstruction> decode(Bytes code) {
  const auto decoded = decode_with_operands(code);
  if (!decoded) {
    return std::nullopt;
  }
  const DataAccess before = access_before(*decoded, accessed_operand(*decoded));
  const DataAccess access = access_after(*decoded, before);
  return DecodedInstruction{
      .length = decoded->info.length,
      .flow = flow_of(decoded->info),
      .access = access,
      .coming_access = before,
      .string_source = string_source_of(*decoded),
      .access_width = access_width_of(*decoded),
      .repeat_counter = repeats(*decoded) ? slot_of(ZYDIS_REGISTER_RCX) : std::nullopt,
      .fuses_with_branch = can_fuse(decoded->info, access)};
}

}  // namespace memprof::decode::x86
