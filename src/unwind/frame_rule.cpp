#include "memprof/unwind/frame_rule.h"

#include <array>
#include <cstdint>
#include <optional>

#include "frame_program.h"

namespace memprof::unwind {
namespace {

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

// Offsets wrap, since a table may hold any number.
using Offset = std::uint64_t;

constexpr std::uint64_t kNoRegister = UINT64_MAX;

// A register plus an offset, or the word that is there plus another. With no register, a constant.
struct Location {
  std::uint64_t base = kNoRegister;
  Offset offset = 0;
  bool is_loaded = false;
  Offset loaded_plus = 0;

  void add(Offset more) { (is_loaded ? loaded_plus : offset) += more; }
};

// Reduces a DWARF expression to a Location. That covers what compilers write for a realigned stack,
// what linkers write for the PLT, and what OpenSSL writes by hand.
class Expression {
 public:
  Expression(std::uint64_t program_counter, std::uint64_t address)
      : program_counter_(program_counter), address_(address) {}

  // It has no base if the expression is of any other form.
  Location reduce(TableCursor code) {
    while (!code.at_end()) {
      if (!run(code.read<std::uint8_t>(), code)) {
        return {};
      }
    }
    return code.ok() && depth_ == 1 ? stack_[0] : Location{};
  }

 private:
  // DWARF 5, section 7.7.1.
  enum Operation : std::uint8_t {
    kDereference = 0x06,
    kAnd = 0x1a,
    kPlus = 0x22,
    kPlusConstant = 0x23,
    kShiftLeft = 0x24,
    kAtLeast = 0x2a,
    kFirstLiteral = 0x30,
    kFirstRegisterPlus = 0x70,
  };
  static constexpr unsigned kOperandsInOpcode = 32;

  bool run(unsigned operation, TableCursor& code) {
    if (operation - kFirstLiteral < kOperandsInOpcode) {
      return push({.offset = operation - kFirstLiteral});
    }
    if (const unsigned base = operation - kFirstRegisterPlus; base < kOperandsInOpcode) {
      const auto offset = static_cast<Offset>(code.signed_number());
      return push(base == program_counter_ ? Location{.offset = address_ + offset}
                                           : Location{base, offset});
    }
    if (depth_ == 0) {
      return false;
    }
    Location& top = stack_[depth_ - 1];
    if (operation == kPlusConstant) {
      top.add(code.unsigned_number());
      return true;
    }
    if (operation == kDereference) {
      const bool can_load = !top.is_loaded && top.base != kNoRegister;
      top.is_loaded = true;
      return can_load;
    }
    --depth_;
    return depth_ != 0 && top.base == kNoRegister &&
           combine(operation, stack_[depth_ - 1], top.offset);
  }

  static bool combine(unsigned operation, Location& left, Offset right) {
    if (operation == kPlus) {
      left.add(right);
      return true;
    }
    if (operation == kAnd) {
      left.offset &= right;
    } else if (operation == kShiftLeft) {
      left.offset <<= right % 64;
    } else if (operation == kAtLeast) {
      left.offset = left.offset >= right ? 1 : 0;
    } else {
      return false;
    }
    return left.base == kNoRegister;
  }

  bool push(Location value) {
    if (depth_ == stack_.size()) {
      return false;
    }
    stack_[depth_++] = value;
    return true;
  }

  std::uint64_t program_counter_;
  std::uint64_t address_;
  std::array<Location, 3> stack_;
  std::size_t depth_ = 0;
};

struct SavedRegister {
  enum How : std::uint8_t { kSame, kFromCfa, kInRegister, kAtFramePointer, kUndefined, kLost };

  How how = kSame;
  Offset offset = 0;  // or the register
};

// A row of DWARF's table, with only the columns that a walk needs.
struct CfaRow {
  Location cfa;
  // It stands in for `cfa`, whose offset hand-written code relies on when it names a register
  // again.
  std::optional<Location> cfa_expression;
  SavedRegister frame_pointer;
  SavedRegister return_address;
};

class RowFinder {
 public:
  RowFinder(const FrameProgram& program, Architecture architecture, std::uint64_t address)
      : program_(program),
        architecture_(architecture),
        address_(address),
        location_(program.entry.start) {}

  std::optional<CfaRow> find() {
    if (!run(program_.initial_instructions)) {
      return std::nullopt;
    }
    initial_ = row_;
    return run(program_.instructions) ? std::optional(row_) : std::nullopt;
  }

 private:
  bool run(TableCursor code) {
    while (!code.at_end() && location_ <= address_) {
      const auto byte = code.read<std::uint8_t>();
      const auto operation = static_cast<CfaOpcode>(byte < 0x40 ? byte : byte & 0xc0);
      const std::uint64_t operand = byte & 0x3fU;
      if (!moves(operation, operand, code) && !defines_cfa(operation, code) &&
          !saves_register(operation, operand, code) && !keeps_state(operation, code)) {
        return false;
      }
    }
    return code.ok();
  }

  bool moves(CfaOpcode operation, std::uint64_t distance, TableCursor& code) {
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

  bool defines_cfa(CfaOpcode operation, TableCursor& code) {
    switch (operation) {
      case CfaOpcode::kDefineCfa:
        set_base(code.unsigned_number());
        [[fallthrough]];
      case CfaOpcode::kDefineCfaOffset:
        row_.cfa.offset = code.unsigned_number();
        return true;
      case CfaOpcode::kDefineCfaSigned:
        set_base(code.unsigned_number());
        [[fallthrough]];
      case CfaOpcode::kDefineCfaOffsetSigned:
        row_.cfa.offset = scaled(static_cast<Offset>(code.signed_number()));
        return true;
      case CfaOpcode::kDefineCfaRegister:
        set_base(code.unsigned_number());
        return true;
      case CfaOpcode::kDefineCfaExpression:
        row_.cfa_expression = read_expression(code);
        return true;
      default:
        return false;
    }
  }

  bool saves_register(CfaOpcode operation, std::uint64_t number, TableCursor& code) {
    switch (operation) {
      case CfaOpcode::kOffsetExtended:
        number = code.unsigned_number();
        [[fallthrough]];
      case CfaOpcode::kOffset:
        return set(number, {SavedRegister::kFromCfa, scaled(code.unsigned_number())});
      case CfaOpcode::kOffsetExtendedSigned:
        number = code.unsigned_number();
        return set(number,
                   {SavedRegister::kFromCfa, scaled(static_cast<Offset>(code.signed_number()))});
      case CfaOpcode::kRestoreExtended:
        number = code.unsigned_number();
        [[fallthrough]];
      case CfaOpcode::kRestore:
        return set(number, number == architecture_.frame_pointer ? initial_.frame_pointer
                                                                 : initial_.return_address);
      case CfaOpcode::kSameValue:
        return set(code.unsigned_number(), {});
      case CfaOpcode::kUndefined:
        return set(code.unsigned_number(), {SavedRegister::kUndefined});
      case CfaOpcode::kRegister:
        number = code.unsigned_number();
        return set(number, {SavedRegister::kInRegister, code.unsigned_number()});
      case CfaOpcode::kValueOffset:
      case CfaOpcode::kValueOffsetSigned:
        number = code.unsigned_number();
        code.unsigned_number();
        return set(number, {SavedRegister::kLost});
      case CfaOpcode::kExpression:
      case CfaOpcode::kValueExpression: {
        number = code.unsigned_number();
        const Location place = read_expression(code);
        const bool is_simple = operation == CfaOpcode::kExpression && !place.is_loaded &&
                               place.base == architecture_.frame_pointer && place.offset == 0;
        return set(number, {is_simple ? SavedRegister::kAtFramePointer : SavedRegister::kLost});
      }
      default:
        return false;
    }
  }

  bool keeps_state(CfaOpcode operation, TableCursor& code) {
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
    row_.cfa.base = number;
    row_.cfa_expression.reset();
  }

  Location read_expression(TableCursor& code) const {
    return Expression(architecture_.program_counter, address_)
        .reduce(code.take(code.unsigned_number()));
  }

  Offset scaled(Offset factor) const {
    return factor * static_cast<Offset>(program_.data_alignment);
  }

  bool set(std::uint64_t number, SavedRegister saved) {
    if (number == architecture_.frame_pointer) {
      row_.frame_pointer = saved;
    } else if (number == program_.return_register) {
      row_.return_address = saved;
    }
    return true;
  }

  const FrameProgram& program_;
  Architecture architecture_;
  std::uint64_t address_;
  std::uint64_t location_;
  CfaRow row_;
  CfaRow initial_;
  std::array<CfaRow, 4> remembered_;
  std::size_t depth_ = 0;
};

std::optional<std::int64_t> as_words(Offset offset, int bits) {
  const auto bytes = static_cast<std::int64_t>(offset);
  const std::int64_t limit = std::int64_t{8} << (bits - 1);
  return bytes % 8 == 0 && bytes >= -limit && bytes < limit ? std::optional(bytes / 8)
                                                            : std::nullopt;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"  // each value is checked against its field's width
FrameRule rule_of(const CfaRow& row, std::uint64_t return_register) {
  constexpr std::uint64_t kRegisters = 32;
  SavedRegister returns = row.return_address;
  if (returns.how == SavedRegister::kUndefined) {
    return {.kind = FrameRule::kOutermost};
  }
  if (returns.how == SavedRegister::kSame) {
    returns = {SavedRegister::kInRegister, return_register};
  }
  const bool by_register = returns.how == SavedRegister::kInRegister && returns.offset < kRegisters;
  const Location frame = row.cfa_expression.value_or(row.cfa);
  const auto cfa = as_words(frame.offset, FrameRule::kFarBits);
  const auto plus = as_words(frame.loaded_plus, FrameRule::kPlusBits + 1);
  const auto return_address = by_register ? std::optional(static_cast<std::int64_t>(returns.offset))
                                          : as_words(returns.offset, FrameRule::kFarBits);
  if (frame.base >= kRegisters || !cfa || !plus || *plus < 0 || !return_address ||
      (!by_register && returns.how != SavedRegister::kFromCfa)) {
    return {.kind = FrameRule::kUnreadable};
  }
  FrameRule rule{.kind = frame.is_loaded ? FrameRule::kLoaded : FrameRule::kDirect,
                 .base = frame.base,
                 .loaded_plus = static_cast<std::uint64_t>(*plus),
                 .returns_by_register = by_register,
                 .frame_pointer_is = FrameRule::kLost,
                 .return_address = *return_address,
                 .cfa = *cfa};
  const auto beside = as_words(row.frame_pointer.offset - returns.offset, FrameRule::kNearBits);
  if (row.frame_pointer.how == SavedRegister::kSame) {
    rule.frame_pointer_is = FrameRule::kUnchanged;
  } else if (row.frame_pointer.how == SavedRegister::kAtFramePointer) {
    rule.frame_pointer_is = FrameRule::kAtFramePointer;
  } else if (row.frame_pointer.how == SavedRegister::kFromCfa && beside && !by_register) {
    rule.frame_pointer_is = FrameRule::kOnStack;
    rule.frame_pointer = *beside;
  }
  return rule;
}
#pragma GCC diagnostic pop

}  // namespace

FrameRule read_frame_rule(const FrameSection& section, Architecture architecture,
                          const FrameEntry& entry, std::uint64_t address) {
  if (!entry.covers(address)) {
    return {};
  }
  const auto program = read_frame_program(section, entry.at);
  if (program && program->is_signal_frame) {
    return {.kind = FrameRule::kSignal};
  }
  const auto row = program ? RowFinder(*program, architecture, address).find() : std::nullopt;
  return row ? rule_of(*row, program->return_register) : FrameRule{.kind = FrameRule::kUnreadable};
}

}  // namespace memprof::unwind
