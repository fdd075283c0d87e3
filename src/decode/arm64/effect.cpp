#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

#include "architecture.h"
#include "load_store.h"

namespace memprof::decode::arm64 {
namespace {

using enum Operation::Kind;

constexpr std::int64_t kPointerBytes = 8;

// Where 31 is the zero register, and not the stack pointer.
std::optional<Register> unless_zero(std::uint8_t number) {
  return number != kRegister31 ? std::optional(number) : std::nullopt;
}

void clobber(Effect& effect, std::uint8_t number) {
  effect.clobbered |= number != kRegister31 ? 1U << number : 0;
}

void assign(Effect& effect, CodeWord word, Operation::Kind kind, const RegisterSum& operands) {
  if (word.rt() != kRegister31) {
    effect.add({kind, word.rt(), operands});
  }
}

bool add_control(Effect& effect, CodeWord word, std::uint64_t address) {
  if (const auto distance = word.branch_distance()) {
    effect.control = !word.is_b_or_bl() ? Control::kBranch
                     : word.bit(31)     ? Control::kCall
                                        : Control::kJump;
    effect.target = address + *distance;
  } else if (word.matches(0xfe000000, 0xd6000000)) {  // br, blr, ret
    const unsigned form = word.bits(23, 21);
    effect.control = form == 0 ? Control::kJump : form == 1 ? Control::kCall : Control::kReturn;
  } else if (word.matches(0xffe0001f, 0xd4200000) || word.matches(0xffff0000, 0)) {  // brk, udf
    effect.control = Control::kTrap;
  } else if (word.value == 0xd503201f) {  // nop
    effect.control = Control::kPadding;
  }
  return effect.control != Control::kNext;
}

void add_transfers(Effect& effect, CodeWord word, const LoadStore& parsed) {
  constexpr auto kPlain = std::to_array<std::string_view>(
      {"ldr", "ldur", "ldp", "ldar", "ldapr", "ldapur", "str", "stur", "stp", "stlr", "stlur"});
  if (!parsed.data.starts_with('x') || std::ranges::find(kPlain, parsed.mnemonic) == kPlain.end()) {
    return;
  }
  const Operation::Kind kind = parsed.op == abi::kOpLoad ? kLoad : kStore;
  assign(effect, word, kind, {});
  if (parsed.mnemonic.ends_with('p') && word.rt2() != kRegister31) {
    effect.add({kind, word.rt2(), {.constant = kPointerBytes}});
  }
}

void add_access(Effect& effect, CodeWord word, const LoadStore& parsed, std::uint64_t address) {
  RegisterSum operand{.base = parsed.base};
  if (parsed.addressing == Addressing::kLiteral) {
    operand = {.constant = static_cast<std::int64_t>(address) + parsed.offset, .is_in_image = true};
  } else if (parsed.addressing == Addressing::kIndexed) {
    operand.index = unless_zero(parsed.index);
    operand.scale = std::int64_t{1} << parsed.shift.value_or(0);
  } else if (parsed.addressing == Addressing::kOffset ||
             parsed.addressing == Addressing::kPreIndex) {
    operand.constant = parsed.offset;
  }
  effect.address = operand;
  effect.bytes_stored =
      (parsed.op & abi::kOpStore) != 0 ? static_cast<std::uint16_t>(parsed.bytes) : 0;
  effect.clobbered = parsed.written;
  add_transfers(effect, word, parsed);
  if (parsed.addressing == Addressing::kPreIndex || parsed.addressing == Addressing::kPostIndex) {
    effect.add({kSum, parsed.base, {.base = parsed.base, .constant = parsed.offset}});
  } else if (parsed.addressing == Addressing::kPostRegister) {
    effect.add({kSum, parsed.base, {.base = parsed.base, .index = parsed.index}});
  }
}

// The lowest bit that is set in a logical instruction's mask: a rotated run of ones, repeated.
std::int64_t lowest_mask_bit(CodeWord word) {
  const unsigned pattern = (word.bits(22, 22) << 6) | (~word.bits(15, 10) & 0x3f);
  const unsigned size = std::max(std::bit_floor(pattern), 1U);
  const unsigned ones = (word.bits(15, 10) & (size - 1)) + 1;
  const unsigned rotation = word.bits(21, 16) & (size - 1);
  return rotation < ones ? 1 : std::int64_t{1} << std::min(size - rotation, 31U);
}

void add_bit_field_move(Effect& effect, CodeWord word) {
  const unsigned size = word.bit(31) ? 64 : 32;
  const unsigned rotation = word.bits(21, 16);
  const unsigned top = word.bits(15, 10);
  // sxtw; or lsl, sbfiz and ubfiz.
  const unsigned shift = rotation == 0 ? 0 : size - rotation;
  if (((rotation == 0 && top == 31) || top < rotation) && shift < 32) {
    assign(effect, word, kSum,
           {.index = unless_zero(word.rn()), .scale = std::int64_t{1} << shift});
  }
}

void add_immediate_arithmetic(Effect& effect, CodeWord word, std::uint64_t address) {
  if (word.matches(0x1f000000, 0x10000000)) {  // adr, adrp
    const auto distance = static_cast<std::int64_t>(word.adr_distance());
    const auto from = static_cast<std::int64_t>(word.bit(31) ? address >> 12 << 12 : address);
    assign(effect, word, kSum,
           {.constant = from + distance * (word.bit(31) ? 4096 : 1), .is_in_image = true});
  } else if (word.matches(0x1f800000, 0x11000000)) {  // add, sub
    const std::int64_t amount = std::int64_t{word.bits(21, 10)} << (word.bit(22) ? 12 : 0);
    if (!word.bit(29) || word.rt() != kRegister31) {
      effect.add(
          {kSum, word.rt(), {.base = word.rn(), .constant = word.bit(30) ? -amount : amount}});
    }
  } else if (word.matches(0x3f800000, 0x12800000)) {  // movn, movz
    const auto value =
        static_cast<std::int64_t>(std::uint64_t{word.bits(20, 5)} << (16 * word.bits(22, 21)));
    assign(effect, word, kSum, {.constant = word.bit(30) ? value : ~value});
  } else if (word.matches(0x7f800000, 0x12000000)) {  // and, which may align the stack
    effect.add({kMultiple, word.rt(), {.scale = lowest_mask_bit(word)}});
  } else if (word.matches(0x3f800000, 0x13000000)) {  // sbfm, ubfm
    add_bit_field_move(effect, word);
  }
}

void add_register_arithmetic(Effect& effect, CodeWord word) {
  const std::int64_t sign = word.bit(30) ? -1 : 1;
  const auto first = unless_zero(word.rn());
  const auto second = unless_zero(word.rm());
  if (word.matches(0x1fe08000, 0x0b000000)) {  // add, sub, with a left shift of less than 32
    assign(effect, word, kSum, {first, second, sign * (std::int64_t{1} << word.bits(15, 10))});
  } else if (word.matches(0x3fe00000, 0x0b200000)) {  // add, sub, with an extension
    effect.add(
        {kSum, word.rt(), {word.rn(), second, sign * (std::int64_t{1} << word.bits(12, 10))}});
  } else if (word.matches(0x7fe0ffe0, 0x2a0003e0)) {  // mov
    assign(effect, word, kSum, {.base = second});
  } else if (word.matches(0x7fe00c00, 0x1a800000)) {  // csel
    assign(effect, word, kSelect, {first, second});
  } else if (word.matches(0x7fe00000, 0x1b000000) || word.matches(0xff600000, 0x9b200000)) {
    // madd, msub, and their widening forms
    effect.add({kProduct, kScratchRegister, {first, second}});
    assign(effect, word, kSum, {unless_zero(word.rt2()), kScratchRegister, word.bit(15) ? -1 : 1});
  }
}

// fmov, dup and ins, from a 64-bit register
bool copies_to_vector(CodeWord word) {
  return word.matches(0xfffffc00, 0x9e670000) || word.matches(0xfffffc00, 0x9eaf0000) ||
         word.matches(0xfffffc00, 0x4e080c00) || word.matches(0xffeffc00, 0x4e081c00);
}

// Of the instructions that are neither branches nor the loads and stores that we know.
bool writes_general_register(CodeWord word) {
  if (word.matches(0x0e000000, 0x0e000000)) {  // floating point and Advanced SIMD
    const unsigned opcode = word.bits(18, 16);
    const bool converts =
        word.matches(0x7f20fc00, 0x1e200000) || word.matches(0x7f200000, 0x1e000000);
    return converts ? opcode != 2 && opcode != 3 && opcode != 7
                    : word.matches(0xbfe0ec00, 0x0e002c00);  // smov, umov
  }
  if (word.matches(0x1c000000, 0x14000000)) {     // system instructions
    return word.matches(0xffe00000, 0xd5200000);  // mrs, sysl
  }
  return !word.matches(0x1fe00000, 0x1a400000);  // ccmp, ccmn
}

}  // namespace

std::optional<Effect> effect(Bytes code, std::uint64_t address) {
  if (code.size() < kWordBytes) {
    return std::nullopt;
  }
  const auto word = load<CodeWord>(code.data());
  Effect effect;
  effect.length = kWordBytes;
  if (add_control(effect, word, address)) {
    return effect;
  }
  if (copies_to_vector(word)) {
    effect.to_vector = unless_zero(word.rn());
  }
  if (const auto parsed = parse_load_store(word)) {
    add_access(effect, word, *parsed, address);
    return effect;
  }
  if (word.matches(0xffe0001f, 0xd4000001)) {  // svc
    clobber(effect, 0);
  } else if (writes_general_register(word)) {
    clobber(effect, word.rt());
  }
  if (word.matches(0x1c000000, 0x10000000)) {
    add_immediate_arithmetic(effect, word, address);
  } else if (word.matches(0x0e000000, 0x0a000000)) {
    add_register_arithmetic(effect, word);
  } else if (word.matches(0x0a000000, 0x08000000)) {  // a load or store that we do not know
    clobber(effect, word.rt2());
    clobber(effect, word.rm());
  }
  return effect;
}

}  // namespace memprof::decode::arm64
