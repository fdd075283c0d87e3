#include "runahead/decoder/integer_decoder.h"

#include <algorithm>
#include <cstring>

#include "runahead/decoder/opcode_table.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {
namespace {

using opcodes::Group;
using opcodes::Layout;
using opcodes::Literal;
using opcodes::Width;

constexpr opcodes::OpcodeTable kLayouts = opcodes::make_table();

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
      opcode = opcodes::kEscaped + code_.bytes[position_++];
    }
    Layout layout = kLayouts[opcode];
    if (layout.op == Op::kUndecoded) {
      return;
    }
    fields_[opcodes::kInOpcode] = extended(opcode & 7, kRexB);
    if (layout.target == opcodes::kRm || layout.source == opcodes::kRm) {
      read_modrm();
    }
    if (layout.group != Group::kNone) {
      resolve_group(layout);
    }
    // Intel and AMD disagree about 16-bit branches, and nothing uses a 16-bit push.
    if (layout.width == Width::kStack && operand_size() == 2) {
      return;
    }
    out_.size = layout.width == Width::kByte    ? 1
                : layout.width == Width::kStack ? 8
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
    constexpr unsigned kMovnti = opcodes::kEscaped + 0xc3;
    const bool has_one_width = layout.width == Width::kByte || opcode == kMovnti;
    if ((is_16_bit_ && opcode >= opcodes::kEscaped && has_one_width) ||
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
      case kMov: return is_f3 && out_.target == kMemory && opcode < opcodes::kEscaped;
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

  OperandSlot place(opcodes::OperandField field, unsigned size) const {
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
    fields_[opcodes::kReg] = extended(selector_, kRexR);
    if (mode == 3) {
      fields_[opcodes::kRm] = extended(base, kRexB);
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
        layout.op =
            selector_ < 2 || layout.width != Width::kByte ? kIncrements[selector_] : kUndecoded;
        layout.width = selector_ < 2 ? layout.width : Width::kStack;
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
        layout.op = fields_[opcodes::kInOpcode] == kRax ? kNop : kXchg;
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
    const OperandSlot rm = fields_[opcodes::kRm];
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
  OperandSlot fields_[opcodes::kFieldCount] = {kNowhere, kMemory, kNowhere,  kNowhere,
                                               kRax,     kRcx,    kImmediate};
};

}  // namespace

void decode_integer(const CodeBytes& code, Instruction& instruction) {
  instruction = {};
  IntegerDecoder(code, instruction).decode();
}

}  // namespace memprof::runahead
