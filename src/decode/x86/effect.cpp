#include <array>

#include <Zydis/Zydis.h>

#include "architecture.h"
#include "decoded.h"

namespace memprof::decode::x86 {
namespace {

using enum Operation::Kind;

constexpr Register kFramePointer = 6;
constexpr Register kStackPointer = 7;
constexpr unsigned kWordBits = 64;

std::optional<Register> dwarf_number(ZydisRegister any_width) {
  constexpr auto kByEncoding =
      std::to_array<Register>({0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15});
  const ZydisRegister whole =
      ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, any_width);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) {
    return std::nullopt;
  }
  return kByEncoding[static_cast<std::size_t>(whole - ZYDIS_REGISTER_RAX)];
}

class EffectBuilder {
 public:
  EffectBuilder(const ZydisDecoded& decoded, std::uint64_t address)
      : info_(decoded.info), operands_(decoded.operands()), next_(address + info_.length) {
    effect_.length = info_.length;
  }

  Effect build() {
    note_control();
    if (effect_.control != Control::kPadding) {
      note_operands();
    }
    if (effect_.control == Control::kCall) {
      effect_.clobbered = 0;
    } else if (!add_stack_operation() && info_.operand_count != 0) {
      add_store();
      note_copy_to_vector();
      if (const auto target = wide_register(0); target && is_written(operands_[0])) {
        add_arithmetic(*target);
      }
    }
    return effect_;
  }

 private:
  // A write to a narrower one keeps the rest of the register.
  std::optional<Register> wide_register(std::size_t index) const {
    return index < operands_.size() && operands_[index].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   operands_[index].size >= 32
               ? dwarf_number(operands_[index].reg.value)
               : std::nullopt;
  }

  std::optional<std::int64_t> immediate(std::size_t index) const {
    return index < operands_.size() && operands_[index].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
               ? std::optional(operands_[index].imm.value.s)
               : std::nullopt;
  }

  bool is_word_in_memory(std::size_t index) const {
    return index < operands_.size() && operands_[index].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operands_[index].size == kWordBits && effect_.address;
  }

  RegisterSum sum_of(const ZydisDecodedOperandMem& memory) const {
    if (memory.base == ZYDIS_REGISTER_RIP) {
      return {.constant = static_cast<std::int64_t>(next_) + memory.disp.value,
              .is_in_image = true};
    }
    return {dwarf_number(memory.base), dwarf_number(memory.index), memory.scale, memory.disp.value};
  }

  void note_control() {
    switch (info_.meta.category) {
      case ZYDIS_CATEGORY_CALL:
        effect_.control = Control::kCall;
        break;
      case ZYDIS_CATEGORY_RET:
        effect_.control = Control::kReturn;
        return;
      case ZYDIS_CATEGORY_UNCOND_BR:
        effect_.control = Control::kJump;
        break;
      case ZYDIS_CATEGORY_COND_BR:
        effect_.control = Control::kBranch;
        break;
      default:
        effect_.control = info_.mnemonic == ZYDIS_MNEMONIC_NOP ? Control::kPadding
                          : info_.mnemonic == ZYDIS_MNEMONIC_UD2 ||
                                  info_.mnemonic == ZYDIS_MNEMONIC_INT3 ||
                                  info_.mnemonic == ZYDIS_MNEMONIC_HLT
                              ? Control::kTrap
                              : Control::kNext;
        return;
    }
    if (const auto distance = immediate(0); distance && operands_[0].imm.is_relative != 0) {
      effect_.target = next_ + static_cast<std::uint64_t>(*distance);
    }
  }

  void note_operands() {
    for (const ZydisDecodedOperand& operand : operands_) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_written(operand)) {
        if (const auto number = dwarf_number(operand.reg.value)) {
          effect_.clobbered |= 1U << *number;
        }
      } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && is_plain_access(operand)) {
        effect_.address = sum_of(operand.mem);
        effect_.bytes_stored = is_written(operand) ? operand.size / 8 : 0;
      }
    }
    if (info_.mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
      effect_.clobbered |= 1;
    }
  }

  // Not a string instruction's, a gather's, a thread-local's, or a bit string's.
  bool is_plain_access(const ZydisDecodedOperand& operand) const {
    return operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
           operand.mem.type == ZYDIS_MEMOP_TYPE_MEM && info_.address_width == kWordBits &&
           operand.mem.segment != ZYDIS_REGISTER_FS && operand.mem.segment != ZYDIS_REGISTER_GS &&
           (info_.meta.category != ZYDIS_CATEGORY_BITBYTE || !wide_register(1));
  }

  void move_stack_pointer(Register from, std::int64_t by) {
    effect_.add({kSum, kStackPointer, {.base = from, .constant = by}});
  }

  bool add_stack_operation() {
    if (info_.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
      move_stack_pointer(kFramePointer, 8);
      return true;
    }
    const bool pushes = info_.mnemonic == ZYDIS_MNEMONIC_PUSH;
    if ((!pushes && info_.mnemonic != ZYDIS_MNEMONIC_POP) || info_.operand_width != kWordBits) {
      return false;
    }
    if (wide_register(0) != kStackPointer || pushes) {
      move_stack_pointer(kStackPointer, pushes ? -8 : 8);
    }
    return true;
  }

  void add_store() {
    if (const auto source = wide_register(1);
        source && info_.mnemonic == ZYDIS_MNEMONIC_MOV && is_word_in_memory(0)) {
      effect_.add({kStore, *source, {}});
    }
  }

  void note_copy_to_vector() {
    const bool copies =
        info_.mnemonic == ZYDIS_MNEMONIC_MOVQ || info_.mnemonic == ZYDIS_MNEMONIC_VMOVQ ||
        info_.mnemonic == ZYDIS_MNEMONIC_PINSRQ || info_.mnemonic == ZYDIS_MNEMONIC_VPINSRQ ||
        info_.mnemonic == ZYDIS_MNEMONIC_VPBROADCASTQ;
    for (std::size_t index = 1; copies && index < operands_.size(); ++index) {
      if (const auto source = wide_register(index)) {
        effect_.to_vector = source;
      }
    }
  }

  // The second operand as a register, which a word in memory is first loaded into.
  std::optional<Register> source_register() {
    if (is_word_in_memory(1)) {
      effect_.add({kLoad, kScratchRegister, {}});
      return kScratchRegister;
    }
    return wide_register(1);
  }

  void add_sum(Register target, std::int64_t sign) {
    if (const auto amount = immediate(1)) {
      effect_.add({kSum, target, {.base = target, .constant = sign * *amount}});
    } else if (const auto source = source_register()) {
      effect_.add({kSum, target, {.base = target, .index = source, .scale = sign}});
    }
  }

  void add_product(Register target) {
    const auto factor = immediate(2);
    const auto source = wide_register(1);
    if (factor) {
      effect_.add({source ? kSum : kMultiple, target, {.index = source, .scale = *factor}});
    } else if (source && info_.operand_count_visible == 2) {
      effect_.add({kProduct, target, {.base = target, .index = source}});
    }
  }

  void add_arithmetic(Register target) {
    const auto amount = immediate(1);
    switch (info_.mnemonic) {
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVSXD:
      case ZYDIS_MNEMONIC_CDQE:
        if (amount) {
          effect_.add({kSum, target, {.constant = *amount}});
        } else if (const auto source = source_register()) {
          effect_.add({kSum, target, {.base = source}});
        }
        return;
      case ZYDIS_MNEMONIC_LEA:
        return effect_.add({kSum, target, sum_of(operands_[1].mem)});
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB:
        return add_sum(target, info_.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1);
      case ZYDIS_MNEMONIC_INC:
      case ZYDIS_MNEMONIC_DEC:
        return effect_.add(
            {kSum,
             target,
             {.base = target, .constant = info_.mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1}});
      case ZYDIS_MNEMONIC_NEG:
        return effect_.add({kSum, target, {.index = target, .scale = -1}});
      case ZYDIS_MNEMONIC_IMUL:
        return add_product(target);
      default:
        return add_bit_operation(target, amount);
    }
  }

  void add_bit_operation(Register target, std::optional<std::int64_t> amount) {
    if (info_.mnemonic == ZYDIS_MNEMONIC_SHL && amount && *amount >= 0 && *amount < 32) {
      effect_.add({kSum, target, {.index = target, .scale = std::int64_t{1} << *amount}});
    } else if (info_.mnemonic == ZYDIS_MNEMONIC_AND && amount) {
      effect_.add({kMultiple, target, {.scale = *amount & -*amount}});
    } else if (info_.mnemonic == ZYDIS_MNEMONIC_XOR && wide_register(1) == target) {
      effect_.add({kSum, target, {}});
    } else if (info_.meta.category == ZYDIS_CATEGORY_CMOV) {
      if (const auto source = source_register()) {
        effect_.add({kSelect, target, {.base = target, .index = source}});
      }
    }
  }

  const ZydisDecodedInstruction& info_;
  Operands operands_;
  std::uint64_t next_;
  Effect effect_;
};

}  // namespace

std::optional<Effect> effect(Bytes code, std::uint64_t address) {
  const auto decoded = decode_with_operands(code);
  return decoded ? std::optional(EffectBuilder(*decoded, address).build()) : std::nullopt;
}

}  // namespace memprof::decode::x86
