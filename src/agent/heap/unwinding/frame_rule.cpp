#include "heap/unwinding/frame_rule.h"

#include <array>

#include "heap/unwinding/eh_frame.h"

namespace memprof::agent::heap {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFramePointerRegister = 6;
constexpr std::uint64_t kStackPointerRegister = 7;
#else
constexpr std::uint64_t kFramePointerRegister = 29;
constexpr std::uint64_t kStackPointerRegister = 31;
#endif

// DWARF 5, section 7.24. The first three keep an operand in their low six bits.
enum class CfaOpcode : std::uint8_t {
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefineCfa = 0x0c,
  kDefineCfaRegister = 0x0d,
  kDefineCfaOffset = 0x0e,
  kDefineCfaExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSigned = 0x11,
  kDefineCfaSigned = 0x12,
  kDefineCfaOffsetSigned = 0x13,
  kValueOffset = 0x14,
  kValueOffsetSigned = 0x15,
  kValueExpression = 0x16,
  kNegateReturnSigning = 0x2d,
  kArgumentsSize = 0x2e,
};

constexpr std::uint8_t kFramePointerPlus = 0x70 + kFramePointerRegister;  // DW_OP_breg
constexpr std::uint8_t kDereference = 0x06;

struct SavedRegister {
  FrameRule::Saved how = FrameRule::kUnchanged;
  std::int64_t offset = 0;
};

// A row of DWARF's table, with only the columns that a walk needs.
struct CfaRow {
  FrameRule::Base base = FrameRule::kNone;
  std::int64_t cfa = 0;
  SavedRegister frame_pointer;
  SavedRegister return_address;
};

class RowFinder {
 public:
  RowFinder(const FrameProgram& program, std::uintptr_t address)
      : program_(program), address_(address), location_(program.function_start) {}

  std::optional<CfaRow> find() {
    if (!run(program_.initial_instructions)) {
      return std::nullopt;
    }
    initial_ = row_;
    return run(program_.instructions) ? std::optional(row_) : std::nullopt;
  }

 private:
  bool run(DwarfCursor code) {
    while (!code.at_end() && location_ <= address_) {
      const auto byte = code.read<std::uint8_t>();
      const auto operation = static_cast<CfaOpcode>(byte < 0x40 ? byte : byte & 0xc0);
      const std::uint64_t operand = byte & 0x3fU;
      if (!moves(operation, operand, code) && !defines_cfa(operation, code) &&
          !saves_register(operation, operand, code) && !keeps_state(operation, code)) {
        return false;
      }
    }
    return true;
  }

  bool moves(CfaOpcode operation, std::uint64_t distance, DwarfCursor& code) {
    if (operation == CfaOpcode::kAdvance1) {
      distance = code.read<std::uint8_t>();
    } else if (operation == CfaOpcode::kAdvance2) {
      distance = code.read<std::uint16_t>();
    } else if (operation == CfaOpcode::kAdvance4) {
      distance = code.read<std::uint32_t>();
    } else if (operation != CfaOpcode::kAdvance) {
      return false;
    }
    location_ += distance * program_.code_alignment;
    return true;
  }

  bool defines_cfa(CfaOpcode operation, DwarfCursor& code) {
    switch (operation) {
      case CfaOpcode::kDefineCfa:
        set_base(code.unsigned_number());
        [[fallthrough]];
      case CfaOpcode::kDefineCfaOffset:
        row_.cfa = static_cast<std::int64_t>(code.unsigned_number());
        return true;
      case CfaOpcode::kDefineCfaSigned:
        set_base(code.unsigned_number());
        [[fallthrough]];
      case CfaOpcode::kDefineCfaOffsetSigned:
        row_.cfa = code.signed_number() * program_.data_alignment;
        return true;
      case CfaOpcode::kDefineCfaRegister:
        set_base(code.unsigned_number());
        return true;
      case CfaOpcode::kDefineCfaExpression: {
        // The one form that is understood is gcc's, for a function that realigns its stack.
        DwarfCursor expression = code.take(code.unsigned_number());
        const bool from_frame_pointer = expression.read<std::uint8_t>() == kFramePointerPlus;
        row_.cfa = expression.signed_number();
        const bool loads = expression.read<std::uint8_t>() == kDereference && expression.at_end();
        row_.base = from_frame_pointer && loads ? FrameRule::kRealigned : FrameRule::kNone;
        return true;
      }
      default:
        return false;
    }
  }

  bool saves_register(CfaOpcode operation, std::uint64_t number, DwarfCursor& code) {
    switch (operation) {
      case CfaOpcode::kOffsetExtended:
        number = code.unsigned_number();
        [[fallthrough]];
      case CfaOpcode::kOffset:
        return set(number, saved_at(static_cast<std::int64_t>(code.unsigned_number())));
      case CfaOpcode::kOffsetExtendedSigned:
        number = code.unsigned_number();
        return set(number, saved_at(code.signed_number()));
      case CfaOpcode::kRestoreExtended:
        number = code.unsigned_number();
        [[fallthrough]];
      case CfaOpcode::kRestore:
        return set(number, number == kFramePointerRegister ? initial_.frame_pointer
                                                           : initial_.return_address);
      case CfaOpcode::kSameValue:
        return set(code.unsigned_number(), {});
      case CfaOpcode::kUndefined:
        return set(code.unsigned_number(), {FrameRule::kLost});
      case CfaOpcode::kRegister:
      case CfaOpcode::kValueOffset:
      case CfaOpcode::kValueOffsetSigned:
        number = code.unsigned_number();
        code.unsigned_number();
        return set(number, {FrameRule::kLost});
      case CfaOpcode::kExpression:
      case CfaOpcode::kValueExpression: {
        number = code.unsigned_number();
        DwarfCursor expression = code.take(code.unsigned_number());
        const bool simple = operation == CfaOpcode::kExpression &&
                            expression.read<std::uint8_t>() == kFramePointerPlus &&
                            expression.signed_number() == 0 && expression.at_end();
        return set(number, {simple ? FrameRule::kAtFramePointer : FrameRule::kLost});
      }
      default:
        return false;
    }
  }

  bool keeps_state(CfaOpcode operation, DwarfCursor& code) {
    if (operation == CfaOpcode::kRememberState && depth_ < remembered_.size()) {
      remembered_[depth_++] = row_;
    } else if (operation == CfaOpcode::kRestoreState && depth_ > 0) {
      row_ = remembered_[--depth_];
    } else if (operation == CfaOpcode::kArgumentsSize) {
      code.unsigned_number();
    } else {
      return operation == CfaOpcode::kNop || operation == CfaOpcode::kNegateReturnSigning;
    }
    return true;
  }

  void set_base(std::uint64_t number) {
    row_.base = number == kStackPointerRegister   ? FrameRule::kStackPointer
                : number == kFramePointerRegister ? FrameRule::kFramePointer
                                                  : FrameRule::kNone;
  }

  SavedRegister saved_at(std::int64_t factor) const {
    return {FrameRule::kFromCfa, factor * program_.data_alignment};
  }

  bool set(std::uint64_t number, SavedRegister saved) {
    if (number == kFramePointerRegister) {
      row_.frame_pointer = saved;
    } else if (number == program_.return_register) {
      row_.return_address = saved;
    }
    return true;
  }

  const FrameProgram& program_;
  std::uintptr_t address_;
  std::uintptr_t location_;
  CfaRow row_;
  CfaRow initial_;
  std::array<CfaRow, 4> remembered_;
  std::size_t depth_ = 0;
};

bool fits_rule(std::int64_t bytes) {
  constexpr std::int64_t kLimit = std::int64_t{8} << (FrameRule::kDistanceBits - 1);
  return bytes % 8 == 0 && bytes >= -kLimit && bytes < kLimit;
}

}  // namespace

FrameRule read_frame_rule(const std::uint8_t* eh_frame_hdr, std::uintptr_t address) {
  const auto program = find_frame_program(eh_frame_hdr, address);
  const auto row = program ? RowFinder(*program, address).find() : std::nullopt;
  if (!row || row->base == FrameRule::kNone || row->return_address.how != FrameRule::kFromCfa ||
      !fits_rule(row->cfa) || !fits_rule(row->return_address.offset) ||
      !fits_rule(row->frame_pointer.offset)) {
    return {};
  }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"  // fits_rule has checked
  return {.base = row->base,
          .frame_pointer_is = row->frame_pointer.how,
          .frame_pointer = row->frame_pointer.offset / 8,
          .return_address = row->return_address.offset / 8,
          .cfa = row->cfa / 8};
#pragma GCC diagnostic pop
}

}  // namespace memprof::agent::heap
