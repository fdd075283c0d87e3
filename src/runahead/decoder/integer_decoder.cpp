#include <algorithm>
#include <array>
#include <cstring>

#include "runahead/decoder/instruction.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {
namespace {

// How each general-purpose opcode is laid out, after the opcode maps of Intel's manual.

// The part of the encoding that names an operand.
enum OperandField : std::uint8_t {
  kAbsent,
  kRm,
  kReg,
  kInOpcode,
  kAccumulator,
  kCl,
  kImm,
  kFieldCount
};

enum class OperandWidth : std::uint8_t { kByte, kByPrefix, kStack };

// kUpTo32 and kUpTo64 follow the operand size. kOne is the implied count of a shift.
enum class Literal : std::uint8_t { kNone, kOne, k8, k16, kUpTo32, kUpTo64 };

// Opcodes whose meaning depends on the reg field of ModRM, or on a prefix.
enum class Group : std::uint8_t {
  kNone,
  kArithmetic,
  kShift,
  kUnary,
  kIncrement,
  kBitTest,
  kOnlyZero,
  kBitCount,
  kNopOrXchg,
  kHint,
  kBranchTarget,
};

struct Layout {
  Op op = Op::kUndecoded;
  OperandWidth width = OperandWidth::kByPrefix;
  OperandField target = kAbsent;
  OperandField source = kAbsent;
  Literal literal = Literal::kNone;
  Group group = Group::kNone;
  OperandField third = kAbsent;
  std::uint8_t source_size = 0;  // If it differs from the target's.
};

constexpr unsigned kEscaped = 0x100;  // Added to an opcode that follows 0F.
using OpcodeTable = std::array<Layout, 2 * kEscaped>;

constexpr void add_run(OpcodeTable& table, unsigned first, unsigned count, Layout layout) {
  for (unsigned i = 0; i < count; ++i) {
    table[first + i] = layout;
  }
}

// An even opcode for bytes, and the next for wider operands.
constexpr void add_pair(OpcodeTable& table, unsigned first, Op op, OperandField target,
                        OperandField source, Literal literal = Literal::kNone,
                        Group group = Group::kNone) {
  table[first] = {op, OperandWidth::kByte, target, source, literal, group};
  table[first + 1] = {op, OperandWidth::kByPrefix, target, source, literal, group};
}

constexpr void add_arithmetic(OpcodeTable& table) {
  using enum Op;
  using enum Literal;
  constexpr OperandWidth kWide = OperandWidth::kByPrefix;
  for (unsigned i = 0; i < 8; ++i) {
    const auto op = static_cast<Op>(static_cast<unsigned>(kAdd) + i);
    add_pair(table, 8 * i, op, kRm, kReg);
    add_pair(table, 8 * i + 2, op, kReg, kRm);
    add_pair(table, 8 * i + 4, op, kAccumulator, kImm, kUpTo32);
  }
  add_pair(table, 0x80, kAdd, kRm, kImm, kUpTo32, Group::kArithmetic);
  table[0x83] = {kAdd, kWide, kRm, kImm, k8, Group::kArithmetic};
  add_pair(table, 0x84, kTest, kRm, kReg);
  add_pair(table, 0xa8, kTest, kAccumulator, kImm, kUpTo32);
  add_pair(table, 0xc0, kRol, kRm, kImm, k8, Group::kShift);
  add_pair(table, 0xd0, kRol, kRm, kImm, kOne, Group::kShift);
  add_pair(table, 0xd2, kRol, kRm, kCl, kNone, Group::kShift);
  add_pair(table, 0xf6, kTest, kRm, kImm, kNone, Group::kUnary);
  add_pair(table, 0xfe, kInc, kRm, kAbsent, kNone, Group::kIncrement);
  table[0x69] = {kImul, kWide, kReg, kRm, kUpTo32, Group::kNone, kImm};
  table[0x6b] = {kImul, kWide, kReg, kRm, k8, Group::kNone, kImm};
  table[kEscaped + 0xaf] = {kImul, kWide, kReg, kRm, kNone, Group::kNone, kReg};
  table[0x98] = {kWidenRax};
  table[0x99] = {kSignToRdx};
  table[kEscaped + 0xa4] = {kShld, kWide, kRm, kReg, k8, Group::kNone, kImm};
  table[kEscaped + 0xa5] = {kShld, kWide, kRm, kReg, kNone, Group::kNone, kCl};
  table[kEscaped + 0xac] = {kShrd, kWide, kRm, kReg, k8, Group::kNone, kImm};
  table[kEscaped + 0xad] = {kShrd, kWide, kRm, kReg, kNone, Group::kNone, kCl};
  table[kEscaped + 0xa3] = {kBt, kWide, kRm, kReg};
  table[kEscaped + 0xab] = {kBts, kWide, kRm, kReg};
  table[kEscaped + 0xb3] = {kBtr, kWide, kRm, kReg};
  table[kEscaped + 0xbb] = {kBtc, kWide, kRm, kReg};
  table[kEscaped + 0xba] = {kBt, kWide, kRm, kImm, k8, Group::kBitTest};
  table[kEscaped + 0xb8] = {kPopcnt, kWide, kReg, kRm, kNone, Group::kBitCount};
  table[kEscaped + 0xbc] = {kBsf, kWide, kReg, kRm, kNone, Group::kBitCount};
  table[kEscaped + 0xbd] = {kBsr, kWide, kReg, kRm, kNone, Group::kBitCount};
}

constexpr void add_moves(OpcodeTable& table) {
  using enum Op;
  using enum Literal;
  constexpr OperandWidth kWide = OperandWidth::kByPrefix;
  add_pair(table, 0x88, kMov, kRm, kReg);
  add_pair(table, 0x8a, kMov, kReg, kRm);
  add_pair(table, 0xc6, kMov, kRm, kImm, kUpTo32, Group::kOnlyZero);
  add_run(table, 0xb0, 8, {kMov, OperandWidth::kByte, kInOpcode, kImm, k8});
  add_run(table, 0xb8, 8, {kMov, kWide, kInOpcode, kImm, kUpTo64});
  table[0x8d] = {kLea, kWide, kReg, kRm};
  table[0x63] = {kMovsx, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 4};
  table[kEscaped + 0xb6] = {kMov, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 1};
  table[kEscaped + 0xb7] = {kMov, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 2};
  table[kEscaped + 0xbe] = {kMovsx, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 1};
  table[kEscaped + 0xbf] = {kMovsx, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 2};
  table[kEscaped + 0xc3] = {kMov, kWide, kRm, kReg};
  add_run(table, kEscaped + 0x40, 16, {kCmov, kWide, kReg, kRm});
  add_run(table, kEscaped + 0x90, 16, {kSet, OperandWidth::kByte, kRm});
  add_run(table, kEscaped + 0xc8, 8, {kBswap, kWide, kInOpcode});
  add_pair(table, 0x86, kXchg, kRm, kReg);
  add_run(table, 0x90, 8, {kXchg, kWide, kInOpcode, kAccumulator, kNone, Group::kNopOrXchg});
  add_pair(table, kEscaped + 0xb0, kCmpxchg, kRm, kReg);
  add_pair(table, kEscaped + 0xc0, kXadd, kRm, kReg);
  add_pair(table, 0xa4, kMovs, kAbsent, kAbsent);
  add_pair(table, 0xa6, kCmps, kAbsent, kAbsent);
  add_pair(table, 0xaa, kStos, kAbsent, kAbsent);
  add_pair(table, 0xac, kLods, kAbsent, kAbsent);
  add_pair(table, 0xae, kScas, kAbsent, kAbsent);
}

constexpr void add_control(OpcodeTable& table) {
  using enum Op;
  using enum Literal;
  constexpr OperandWidth kStack = OperandWidth::kStack;
  add_run(table, 0x50, 8, {kPush, kStack, kInOpcode});
  add_run(table, 0x58, 8, {kPop, kStack, kInOpcode});
  table[0x68] = {kPush, kStack, kImm, kAbsent, kUpTo32};
  table[0x6a] = {kPush, kStack, kImm, kAbsent, k8};
  table[0x8f] = {kPop, kStack, kRm, kAbsent, kNone, Group::kOnlyZero};
  table[0xc9] = {kLeave, kStack};
  add_run(table, 0x70, 16, {kJumpIf, kStack, kImm, kAbsent, k8});
  add_run(table, kEscaped + 0x80, 16, {kJumpIf, kStack, kImm, kAbsent, kUpTo32});
  add_run(table, 0xe0, 4, {kLoop, kStack, kImm, kAbsent, k8});
  table[0xe8] = {kCall, kStack, kImm, kAbsent, kUpTo32};
  table[0xe9] = {kJump, kStack, kImm, kAbsent, kUpTo32};
  table[0xeb] = {kJump, kStack, kImm, kAbsent, k8};
  table[0xc2] = {kReturn, kStack, kAbsent, kAbsent, k16};
  table[0xc3] = {kReturn, kStack};
  table[0x9e] = {kSahf};
  table[0x9f] = {kLahf};
  table[0xf5] = {kCmc};
  table[0xf8] = {kClc};
  table[0xf9] = {kStc};
  table[0xfc] = {kCld};
  table[0xfd] = {kStd};
  table[kEscaped + 0x05] = {kSystemCall};
  table[kEscaped + 0x0d] = {kPrefetch, OperandWidth::kByte, kRm, kAbsent, kNone, Group::kHint};
  table[kEscaped + 0x18] = {kPrefetch, OperandWidth::kByte, kRm, kAbsent, kNone, Group::kHint};
  // The rest of 0F 18 to 0F 1F does nothing until a processor gives it a meaning, as with RDSSP.
  table[kEscaped + 0x1e] = {kNop, OperandWidth::kByte, kRm, kAbsent, kNone, Group::kBranchTarget};
  table[kEscaped + 0x1f] = {kNop, OperandWidth::kByPrefix, kRm, kAbsent, kNone, Group::kOnlyZero};
}

constexpr OpcodeTable make_table() {
  OpcodeTable table{};
  add_arithmetic(table);
  add_moves(table);
  add_control(table);
  return table;
}

constexpr OpcodeTable kLayouts = make_table();

constexpr unsigned kRexB = 1;
constexpr unsigned kRexX = 2;
constexpr unsigned kRexR = 4;
constexpr unsigned kRexW = 8;

constexpr std::array<bool, 256> kIsPrefix = [] {
  std::array<bool, 256> is_prefix{};
  for (const unsigned byte :
       {0x26U, 0x2eU, 0x36U, 0x3eU, 0x64U, 0x65U, 0x66U, 0x67U, 0xf0U, 0xf2U, 0xf3U}) {
    is_prefix[byte] = true;
  }
  return is_prefix;
}();

class IntegerDecoder {
 public:
  IntegerDecoder(const CodeBytes& code, Instruction& instruction)
      : code_(code), out_(instruction) {}

  void decode() {
    read_prefixes();
    unsigned opcode = code_.bytes[position_++];
    if (opcode == 0x0f) {
      opcode = kEscaped + code_.bytes[position_++];
    }
    Layout layout = kLayouts[opcode];
    if (layout.op == Op::kUndecoded) {
      return;
    }
    fields_[kInOpcode] = extended(opcode & 7, kRexB);
    if (layout.target == kRm || layout.source == kRm) {
      read_modrm();
    }
    if (layout.group != Group::kNone) {
      resolve_group(layout);
    }
    // Intel and AMD disagree about 16-bit branches, and nothing uses a 16-bit push.
    if (layout.width == OperandWidth::kStack && operand_size() == 2) {
      return;
    }
    out_.size = layout.width == OperandWidth::kByte    ? 1
                : layout.width == OperandWidth::kStack ? 8
                                                       : operand_size();
    out_.source_size =
        layout.source_size == 0 ? out_.size : std::min(layout.source_size, out_.size);
    out_.target = place(layout.target, out_.size);
    out_.source = place(layout.source, out_.source_size);
    out_.third = fields_[layout.third];
    out_.condition = opcode & 0xf;
    read_literal(layout.literal);
    out_.length = static_cast<std::uint8_t>(position_);
    if (position_ <= std::min(code_.available, kMaxInstructionBytes) &&
        takes_prefixes(opcode, layout)) {
      out_.op = layout.op;
    }
  }

 private:
  // New instructions are made of old opcodes and prefixes that they used to ignore, so a prefix
  // must have a meaning that the manuals define.
  bool takes_prefixes(unsigned opcode, const Layout& layout) const {
    constexpr unsigned kMovnti = kEscaped + 0xc3;
    const bool has_one_width = layout.width == OperandWidth::kByte || opcode == kMovnti;
    if ((is_16_bit_ && opcode >= kEscaped && has_one_width) ||
        (out_.is_locked && out_.target != kMemory)) {
      return false;
    }
    return out_.repeat == Repeat::kOnce || takes_repeat(opcode, layout);
  }

  bool takes_repeat(unsigned opcode, const Layout& layout) const {
    using enum Op;
    const bool is_f3 = out_.repeat == Repeat::kWhileEqual;
    // clang-format off
    switch (layout.op) {
      case kMovs: case kStos: case kLods: case kCmps: case kScas: case kReturn: return true;
      case kTzcnt: case kLzcnt: case kPopcnt: return is_f3;
      case kJump: case kJumpIf: case kCall: return !is_f3;  // BND
      case kNop: return is_f3 && layout.group != Group::kOnlyZero;  // PAUSE and ENDBR
      // XACQUIRE and XRELEASE
      case kXchg: return out_.has_memory;
      case kMov: return is_f3 && out_.target == kMemory && opcode < kEscaped;
      default: return out_.is_locked;
    }
    // clang-format on
  }

  void read_prefixes() {
    for (; kIsPrefix[code_.bytes[position_]] && position_ < kMaxInstructionBytes - 1; ++position_) {
      const std::uint8_t prefix = code_.bytes[position_];
      if (prefix == 0x66) {
        is_16_bit_ = true;
      } else if (prefix == 0x67) {
        out_.memory.is_32_bit = true;
      } else if (prefix == 0xf0) {
        out_.is_locked = true;
      } else if (prefix > 0xf0) {
        out_.repeat = prefix == 0xf3 ? Repeat::kWhileEqual : Repeat::kWhileUnequal;
      } else if (prefix >= 0x64) {
        out_.memory.segment = prefix == 0x64 ? SegmentRegister::kFs : SegmentRegister::kGs;
      }
    }
    const unsigned byte = code_.bytes[position_];
    const unsigned is_rex = (byte & 0xf0) == 0x40 ? 1 : 0;
    rex_ = byte & -is_rex;
    position_ += is_rex;
  }

  std::uint8_t operand_size() const { return (rex_ & kRexW) != 0 ? 8 : is_16_bit_ ? 2 : 4; }

  OperandSlot extended(unsigned number, unsigned rex_bit) const {
    return static_cast<OperandSlot>(number | ((rex_ & rex_bit) != 0 ? 8 : 0));
  }

  OperandSlot place(OperandField field, unsigned size) const {
    const OperandSlot found = fields_[field];
    const bool is_high_byte = size == 1 && rex_ == 0 && found >= kRsp && found <= kRdi;
    return is_high_byte ? static_cast<OperandSlot>(kFirstHighByte + found - kRsp) : found;
  }

  std::int64_t read_signed(unsigned size) {
    std::uint64_t word = 0;
    std::memcpy(&word, code_.bytes + position_, sizeof word);
    position_ += size;
    return size == 0 ? 0 : sign_extend(word, size);
  }

  void read_modrm() {
    const unsigned modrm = code_.bytes[position_++];
    const unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    selector_ = (modrm >> 3) & 7;
    fields_[kReg] = extended(selector_, kRexR);
    if (mode == 3) {
      fields_[kRm] = extended(base, kRexB);
      return;
    }
    out_.has_memory = true;
    const bool has_sib = base == kRsp;
    if (has_sib) {
      const unsigned sib = code_.bytes[position_++];
      const OperandSlot index = extended((sib >> 3) & 7, kRexX);
      out_.memory.index = index == kRsp ? kNowhere : index;
      out_.memory.scale = static_cast<std::uint8_t>(1U << (sib >> 6));
      base = sib & 7;
    }
    const bool has_base = mode != 0 || base != kRbp;
    out_.memory.base = has_base ? extended(base, kRexB) : has_sib ? kNowhere : kNextIp;
    out_.memory.displacement = read_signed(has_base ? mode * mode : 4);
  }

  void read_literal(Literal literal) {
    const std::uint8_t sizes[] = {0, 0, 1, 2, std::min<std::uint8_t>(out_.size, 4), out_.size};
    out_.immediate =
        read_signed(sizes[static_cast<unsigned>(literal)]) + (literal == Literal::kOne ? 1 : 0);
  }

  void resolve_group(Layout& layout) const {
    using enum Op;
    static constexpr Op kShifts[] = {kRol, kRor, kRcl, kRcr, kShl, kShr, kShl, kSar};
    static constexpr Op kUnary[] = {kTest, kTest, kNot, kNeg, kMulWide, kImulWide, kDiv, kIdiv};
    static constexpr Op kIncrements[] = {kInc,  kDec,       kCall, kUndecoded,
                                         kJump, kUndecoded, kPush, kUndecoded};
    static constexpr Op kBitTests[] = {kBt, kBts, kBtr, kBtc};
    switch (layout.group) {
      case Group::kArithmetic:
        layout.op = static_cast<Op>(static_cast<unsigned>(kAdd) + selector_);
        break;
      case Group::kShift:
        layout.op = kShifts[selector_];
        break;
      case Group::kUnary:
        layout.op = kUnary[selector_];
        layout.literal = layout.op == kTest ? Literal::kUpTo32 : Literal::kNone;
        break;
      case Group::kIncrement:
        layout.op = selector_ < 2 || layout.width != OperandWidth::kByte ? kIncrements[selector_]
                                                                         : kUndecoded;
        layout.width = selector_ < 2 ? layout.width : OperandWidth::kStack;
        break;
      case Group::kBitTest:
        layout.op = selector_ < 4 ? kUndecoded : kBitTests[selector_ - 4];
        break;
      case Group::kOnlyZero:
        layout.op = selector_ == 0 ? layout.op : kUndecoded;
        break;
      case Group::kBitCount:
        layout.op = bit_count(layout.op);
        break;
      case Group::kNopOrXchg:
        layout.op = fields_[kInOpcode] == kRax ? kNop : kXchg;
        break;
      case Group::kHint:
        layout.op = selector_ < 4 && out_.has_memory ? kPrefetch : kUndecoded;
        break;
      case Group::kBranchTarget:
        layout.op = is_endbr() ? kNop : kUndecoded;
        break;
      case Group::kNone:
        break;
    }
  }

  bool is_endbr() const {
    const OperandSlot rm = fields_[kRm];
    return out_.repeat == Repeat::kWhileEqual && selector_ == 7 && (rm == kRdx || rm == kRbx);
  }

  Op bit_count(Op plain) const {
    if (out_.repeat == Repeat::kWhileEqual) {
      return plain == Op::kBsf ? Op::kTzcnt : plain == Op::kBsr ? Op::kLzcnt : Op::kPopcnt;
    }
    return plain == Op::kPopcnt ? Op::kUndecoded : plain;
  }

  const CodeBytes& code_;
  Instruction& out_;
  unsigned position_ = 0;
  unsigned rex_ = 0;
  unsigned selector_ = 0;
  bool is_16_bit_ = false;
  OperandSlot fields_[kFieldCount] = {kNowhere, kMemory, kNowhere,  kNowhere,
                                      kRax,     kRcx,    kImmediate};
};

}  // namespace

void decode_integer(const CodeBytes& code, Instruction& instruction) {
  instruction = {};
  IntegerDecoder(code, instruction).decode();
}

}  // namespace memprof::runahead
