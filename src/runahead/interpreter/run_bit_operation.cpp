#include <bit>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"

// Shifts, rotations, bit tests and counts, and the BMI and ADX extensions.
namespace memprof::runahead {
namespace {

constexpr std::uint32_t kCarryAndOverflow = kCarry | kOverflow;

unsigned shift_count(Interpreter& interpreter, OperandSlot place, unsigned size) {
  return static_cast<unsigned>(interpreter.read(place, 1)) & (size == 8 ? 63 : 31);
}

// A count of zero leaves the flags alone, unless the count itself is unknown.
void finish_shift(Interpreter& interpreter, const Instruction& in, unsigned count,
                  std::uint64_t result, std::uint32_t changed, std::uint32_t values,
                  std::uint32_t undefined) {
  if (count != 0 || interpreter.tainted) {
    interpreter.set_flags(changed, values, undefined | flag_if(count != 1, kOverflow));
  }
  interpreter.write(in.target, in.size, result);
}

void shift(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.size;
  const unsigned count = shift_count(interpreter, in.source, size);
  const std::uint64_t value = interpreter.read(in.target, size);
  const unsigned all_but_last = (count - 1) & 63;
  std::uint64_t result = value << count;
  bool carry = sign_bit(value << all_but_last, size);
  bool overflow = sign_bit(result, size) != carry;
  if (in.op == Op::kShr) {
    result = value >> count;
    carry = bit(value, all_but_last);
    overflow = sign_bit(value, size);
  } else if (in.op == Op::kSar) {
    result = static_cast<std::uint64_t>(sign_extend(value, size) >> count);
    carry = bit(static_cast<std::uint64_t>(sign_extend(value, size)), all_but_last);
    overflow = false;
  }
  finish_shift(interpreter, in, count, result, kStatusFlags,
               result_flags(result, size) | flag_if(carry, kCarry) | flag_if(overflow, kOverflow),
               kAdjust | flag_if(count >= 8 * size, kCarry));
}

// The value is rotated as `width` bits, of which the carry may be the highest.
void rotate(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.size;
  const bool through_carry = in.op == Op::kRcl || in.op == Op::kRcr;
  const bool is_left = in.op == Op::kRol || in.op == Op::kRcl;
  const unsigned width = 8 * size + (through_carry ? 1 : 0);
  const unsigned count = shift_count(interpreter, in.source, size);
  Uint128 value = interpreter.read(in.target, size);
  if (through_carry && interpreter.flag(kCarry)) {
    value |= Uint128{1} << (8 * size);
  }
  const unsigned left = is_left ? count % width : width - count % width;
  value = (value << left) | (value >> (width - left));
  const auto result = static_cast<std::uint64_t>(value);
  const bool carry = through_carry ? bit(static_cast<std::uint64_t>(value >> (8 * size)), 0)
                     : is_left     ? bit(result, 0)
                                   : sign_bit(result, size);
  const bool overflow = sign_bit(result, size) != (is_left ? carry : sign_bit(result << 1, size));
  finish_shift(interpreter, in, count, result, kCarryAndOverflow,
               flag_if(carry, kCarry) | flag_if(overflow, kOverflow), 0);
}

void shift_double(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.size;
  const unsigned width = 8 * size;
  const unsigned count = shift_count(interpreter, in.third, size);
  const std::uint64_t value = interpreter.read(in.target, size);
  const std::uint64_t filler = interpreter.read(in.source, size);
  interpreter.tainted |= count > width;
  std::uint64_t result = value;
  bool carry = false;
  if (count != 0 && count <= width) {
    const bool is_left = in.op == Op::kShld;
    result = is_left ? (value << count) | (filler >> (width - count))
                     : (value >> count) | (filler << (width - count));
    carry = bit(value, is_left ? width - count : count - 1);
  }
  finish_shift(interpreter, in, count, result, kStatusFlags,
               result_flags(result, size) | flag_if(carry, kCarry) |
                   flag_if(sign_bit(result ^ value, size), kOverflow),
               kAdjust);
}

void test_bit(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t index = interpreter.read(in.source, in.size);
  if (in.target == kMemory && in.source != kImmediate) {  // A register may index past the operand.
    const std::int64_t bytes = (sign_extend(index, in.size) >> 3) & -std::int64_t{in.size};
    EffectiveAddress memory = in.memory;
    memory.displacement += bytes;
    interpreter.operand = interpreter.address_of(memory);
    interpreter.operand.is_known &= !interpreter.tainted;
  }
  const std::uint64_t chosen = std::uint64_t{1} << (index & (8U * in.size - 1));
  const std::uint64_t value = interpreter.read(in.target, in.size);
  constexpr std::uint32_t kChanged = kStatusFlags & ~kZero;
  interpreter.set_flags(kChanged, flag_if((value & chosen) != 0, kCarry), kChanged & ~kCarry);
  if (in.op != Op::kBt) {
    interpreter.write(in.target, in.size,
                      in.op == Op::kBts   ? value | chosen
                      : in.op == Op::kBtr ? value & ~chosen
                                          : value ^ chosen);
  }
}

// Every processor leaves the target alone when the source is zero, and libc relies on it.
void scan_bits(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t value = interpreter.read(in.source, in.size);
  interpreter.set_flags(kStatusFlags, flag_if(value == 0, kZero), kStatusFlags & ~kZero);
  if (value != 0 || interpreter.tainted) {
    const int index = in.op == Op::kBsf ? std::countr_zero(value) : 63 - std::countl_zero(value);
    interpreter.write(in.target, in.size, static_cast<std::uint64_t>(index));
  }
}

void count_bits(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t value = interpreter.read(in.source, in.size);
  const int width = 8 * in.size;
  const int count = in.op == Op::kPopcnt  ? std::popcount(value)
                    : value == 0          ? width
                    : in.op == Op::kTzcnt ? std::countr_zero(value)
                                          : std::countl_zero(value) - (64 - width);
  if (in.op == Op::kPopcnt) {
    interpreter.set_flags(kStatusFlags, flag_if(count == 0, kZero));
  } else {
    interpreter.set_flags(kStatusFlags, flag_if(count == 0, kZero) | flag_if(value == 0, kCarry),
                          kStatusFlags & ~(kZero | kCarry));
  }
  interpreter.write(in.target, in.size, static_cast<std::uint64_t>(count));
}

void swap_bytes(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t value =
      interpreter.read(in.op == Op::kBswap ? in.target : in.source, in.size);
  interpreter.tainted |= in.op == Op::kBswap && in.size == 2;
  interpreter.write(in.target, in.size, __builtin_bswap64(value) >> (64 - 8 * in.size));
}

void accumulate_crc(Interpreter& interpreter, const Instruction& in) {
  std::uint64_t data = interpreter.read(in.source, in.source_size);
  auto crc = static_cast<std::uint32_t>(interpreter.read(in.target, 4));
  interpreter.tainted |= !interpreter.cpu().has_sse42;
  for (unsigned i = 0; i < in.source_size && !interpreter.tainted; ++i, data >>= 8) {
    asm volatile("crc32b %b1, %0" : "+r"(crc) : "r"(data));
  }
  interpreter.write(in.target, 4, crc);
}

std::uint64_t deposit_or_extract(bool deposits, std::uint64_t value, std::uint64_t mask) {
  std::uint64_t result = 0;
  for (std::uint64_t packed = 1; mask != 0; packed <<= 1, mask &= mask - 1) {
    const std::uint64_t spread = mask & -mask;
    result |= (value & (deposits ? packed : spread)) != 0 ? (deposits ? spread : packed) : 0;
  }
  return result;
}

// The BMI instructions that set flags.
void manipulate_bits(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t a = interpreter.read(in.source, in.size);
  const std::uint64_t b = interpreter.read(in.third, in.size);
  const unsigned index = b & 0xff;
  std::uint64_t result = ~a & b;
  bool carry = false;
  if (in.op == Op::kBextr) {
    result = index >= 64 ? 0 : (a >> index) & low_bits((b >> 8) & 0xff);
  } else if (in.op == Op::kBzhi) {
    result = a & low_bits(index);
    carry = index >= 8U * in.size;
  } else if (in.op != Op::kAndn) {
    result = in.op == Op::kBlsi ? a & -a : in.op == Op::kBlsr ? a & (a - 1) : a ^ (a - 1);
    carry = (a == 0) != (in.op == Op::kBlsi);
  }
  interpreter.set_flags(kStatusFlags, result_flags(result, in.size) | flag_if(carry, kCarry),
                        kAdjust | kParity | flag_if(in.op == Op::kBextr, kSign));
  interpreter.write(in.target, in.size, result);
}

std::uint64_t flagless_result(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t a = interpreter.read(in.source, in.size);
  if (in.op == Op::kPdep || in.op == Op::kPext) {
    return deposit_or_extract(in.op == Op::kPdep, a, interpreter.read(in.third, in.size));
  }
  const unsigned count = shift_count(interpreter, in.third, in.size);
  return in.op == Op::kShlx   ? a << count
         : in.op == Op::kShrx ? a >> count
         : in.op == Op::kSarx ? static_cast<std::uint64_t>(sign_extend(a, in.size) >> count)
                              : (a >> count) | (a << ((8U * in.size - count) & 63));
}

void multiply_without_flags(Interpreter& interpreter, const Instruction& in) {
  const Uint128 product =
      Uint128{interpreter.read(in.third, in.size)} * interpreter.read(kRdx, in.size);
  interpreter.write(in.source, in.size, static_cast<std::uint64_t>(product));
  interpreter.write(in.target, in.size, static_cast<std::uint64_t>(product >> (8 * in.size)));
}

void add_through_flag(Interpreter& interpreter, const Instruction& in) {
  const std::uint32_t which = in.op == Op::kAdcx ? kCarry : kOverflow;
  const Uint128 sum = Uint128{interpreter.read(in.source, in.size)} +
                      interpreter.read(in.target, in.size) + (interpreter.flag(which) ? 1 : 0);
  interpreter.set_flags(which, flag_if(sum >> (8 * in.size) != 0, which));
  interpreter.write(in.target, in.size, static_cast<std::uint64_t>(sum));
}

}  // namespace

void run_bit_operation(Interpreter& interpreter, const Instruction& in) {
  using enum Op;
  // clang-format off
  switch (in.op) {
    case kShl: case kShr: case kSar: return shift(interpreter, in);
    case kRol: case kRor: case kRcl: case kRcr: return rotate(interpreter, in);
    case kShld: case kShrd: return shift_double(interpreter, in);
    case kBt: case kBts: case kBtr: case kBtc: return test_bit(interpreter, in);
    case kBsf: case kBsr: return scan_bits(interpreter, in);
    case kTzcnt: case kLzcnt: case kPopcnt: return count_bits(interpreter, in);
    case kBswap: case kMovbe: return swap_bytes(interpreter, in);
    case kCrc32: return accumulate_crc(interpreter, in);
    case kAndn: case kBextr: case kBlsi: case kBlsmsk: case kBlsr: case kBzhi:
      return manipulate_bits(interpreter, in);
    case kPdep: case kPext: case kRorx: case kSarx: case kShlx: case kShrx:
      return interpreter.write(in.target, in.size, flagless_result(interpreter, in));
    case kMulx: return multiply_without_flags(interpreter, in);
    case kAdcx: case kAdox: return add_through_flag(interpreter, in);
    default: return interpreter.stop(BurstEnding::kUnsupported);
  }
  // clang-format on
}

}  // namespace memprof::runahead
