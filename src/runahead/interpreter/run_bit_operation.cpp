#include <bit>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"

// Shifts, rotations, bit tests and counts, and the BMI and ADX extensions.
namespace memprof::runahead {
namespace {

constexpr std::uint32_t kCarryAndOverflow = kCarry | kOverflow;

unsigned shift_count(Interpreter& machine, Place place, unsigned size) {
  return static_cast<unsigned>(machine.read(place, 1)) & (size == 8 ? 63 : 31);
}

// A count of zero leaves the flags alone, unless the count itself is unknown.
void finish_shift(Interpreter& machine, const Instruction& in, unsigned count, std::uint64_t result,
                  std::uint32_t changed, std::uint32_t values, std::uint32_t undefined) {
  if (count != 0 || machine.tainted) {
    machine.set_flags(changed, values, undefined | flag_if(count != 1, kOverflow));
  }
  machine.write(in.target, in.size, result);
}

void shift(Interpreter& machine, const Instruction& in) {
  const unsigned size = in.size;
  const unsigned count = shift_count(machine, in.source, size);
  const std::uint64_t value = machine.read(in.target, size);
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
  finish_shift(machine, in, count, result, kStatusFlags,
               result_flags(result, size) | flag_if(carry, kCarry) | flag_if(overflow, kOverflow),
               kAdjust | flag_if(count >= 8 * size, kCarry));
}

// The value is rotated as `width` bits, of which the carry may be the highest.
void rotate(Interpreter& machine, const Instruction& in) {
  const unsigned size = in.size;
  const bool through_carry = in.op == Op::kRcl || in.op == Op::kRcr;
  const bool is_left = in.op == Op::kRol || in.op == Op::kRcl;
  const unsigned width = 8 * size + (through_carry ? 1 : 0);
  const unsigned count = shift_count(machine, in.source, size);
  Uint128 value = machine.read(in.target, size);
  if (through_carry && machine.flag(kCarry)) {
    value |= Uint128{1} << (8 * size);
  }
  const unsigned left = is_left ? count % width : width - count % width;
  value = (value << left) | (value >> (width - left));
  const auto result = static_cast<std::uint64_t>(value);
  const bool carry = through_carry ? bit(static_cast<std::uint64_t>(value >> (8 * size)), 0)
                     : is_left     ? bit(result, 0)
                                   : sign_bit(result, size);
  const bool overflow = sign_bit(result, size) != (is_left ? carry : sign_bit(result << 1, size));
  finish_shift(machine, in, count, result, kCarryAndOverflow,
               flag_if(carry, kCarry) | flag_if(overflow, kOverflow), 0);
}

void shift_double(Interpreter& machine, const Instruction& in) {
  const unsigned size = in.size;
  const unsigned width = 8 * size;
  const unsigned count = shift_count(machine, in.third, size);
  const std::uint64_t value = machine.read(in.target, size);
  const std::uint64_t filler = machine.read(in.source, size);
  machine.tainted |= count > width;
  std::uint64_t result = value;
  bool carry = false;
  if (count != 0 && count <= width) {
    const bool is_left = in.op == Op::kShld;
    result = is_left ? (value << count) | (filler >> (width - count))
                     : (value >> count) | (filler << (width - count));
    carry = bit(value, is_left ? width - count : count - 1);
  }
  finish_shift(machine, in, count, result, kStatusFlags,
               result_flags(result, size) | flag_if(carry, kCarry) |
                   flag_if(sign_bit(result ^ value, size), kOverflow),
               kAdjust);
}

void test_bit(Interpreter& machine, const Instruction& in) {
  const std::uint64_t index = machine.read(in.source, in.size);
  if (in.target == kMemory && in.source != kImmediate) {  // A register may index past the operand.
    const std::int64_t bytes = (sign_extend(index, in.size) >> 3) & -std::int64_t{in.size};
    MemoryOperand memory = in.memory;
    memory.displacement += bytes;
    machine.operand = machine.address_of(memory);
    machine.operand.is_known &= !machine.tainted;
  }
  const std::uint64_t chosen = std::uint64_t{1} << (index & (8U * in.size - 1));
  const std::uint64_t value = machine.read(in.target, in.size);
  constexpr std::uint32_t kChanged = kStatusFlags & ~kZero;
  machine.set_flags(kChanged, flag_if((value & chosen) != 0, kCarry), kChanged & ~kCarry);
  if (in.op != Op::kBt) {
    machine.write(in.target, in.size,
                  in.op == Op::kBts   ? value | chosen
                  : in.op == Op::kBtr ? value & ~chosen
                                      : value ^ chosen);
  }
}

// Every processor leaves the target alone when the source is zero, and libc relies on it.
void scan_bits(Interpreter& machine, const Instruction& in) {
  const std::uint64_t value = machine.read(in.source, in.size);
  machine.set_flags(kStatusFlags, flag_if(value == 0, kZero), kStatusFlags & ~kZero);
  if (value != 0 || machine.tainted) {
    const int index = in.op == Op::kBsf ? std::countr_zero(value) : 63 - std::countl_zero(value);
    machine.write(in.target, in.size, static_cast<std::uint64_t>(index));
  }
}

void count_bits(Interpreter& machine, const Instruction& in) {
  const std::uint64_t value = machine.read(in.source, in.size);
  const int width = 8 * in.size;
  const int count = in.op == Op::kPopcnt  ? std::popcount(value)
                    : value == 0          ? width
                    : in.op == Op::kTzcnt ? std::countr_zero(value)
                                          : std::countl_zero(value) - (64 - width);
  if (in.op == Op::kPopcnt) {
    machine.set_flags(kStatusFlags, flag_if(count == 0, kZero));
  } else {
    machine.set_flags(kStatusFlags, flag_if(count == 0, kZero) | flag_if(value == 0, kCarry),
                      kStatusFlags & ~(kZero | kCarry));
  }
  machine.write(in.target, in.size, static_cast<std::uint64_t>(count));
}

void swap_bytes(Interpreter& machine, const Instruction& in) {
  const std::uint64_t value = machine.read(in.op == Op::kBswap ? in.target : in.source, in.size);
  machine.tainted |= in.op == Op::kBswap && in.size == 2;
  machine.write(in.target, in.size, __builtin_bswap64(value) >> (64 - 8 * in.size));
}

void accumulate_crc(Interpreter& machine, const Instruction& in) {
  std::uint64_t data = machine.read(in.source, in.source_size);
  auto crc = static_cast<std::uint32_t>(machine.read(in.target, 4));
  machine.tainted |= !machine.cpu().has_sse42;
  for (unsigned i = 0; i < in.source_size && !machine.tainted; ++i, data >>= 8) {
    asm volatile("crc32b %b1, %0" : "+r"(crc) : "r"(data));
  }
  machine.write(in.target, 4, crc);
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
void manipulate_bits(Interpreter& machine, const Instruction& in) {
  const std::uint64_t a = machine.read(in.source, in.size);
  const std::uint64_t b = machine.read(in.third, in.size);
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
  machine.set_flags(kStatusFlags, result_flags(result, in.size) | flag_if(carry, kCarry),
                    kAdjust | kParity | flag_if(in.op == Op::kBextr, kSign));
  machine.write(in.target, in.size, result);
}

std::uint64_t flagless_result(Interpreter& machine, const Instruction& in) {
  const std::uint64_t a = machine.read(in.source, in.size);
  if (in.op == Op::kPdep || in.op == Op::kPext) {
    return deposit_or_extract(in.op == Op::kPdep, a, machine.read(in.third, in.size));
  }
  const unsigned count = shift_count(machine, in.third, in.size);
  return in.op == Op::kShlx   ? a << count
         : in.op == Op::kShrx ? a >> count
         : in.op == Op::kSarx ? static_cast<std::uint64_t>(sign_extend(a, in.size) >> count)
                              : (a >> count) | (a << ((8U * in.size - count) & 63));
}

void multiply_without_flags(Interpreter& machine, const Instruction& in) {
  const Uint128 product = Uint128{machine.read(in.third, in.size)} * machine.read(kRdx, in.size);
  machine.write(in.source, in.size, static_cast<std::uint64_t>(product));
  machine.write(in.target, in.size, static_cast<std::uint64_t>(product >> (8 * in.size)));
}

void add_through_flag(Interpreter& machine, const Instruction& in) {
  const std::uint32_t which = in.op == Op::kAdcx ? kCarry : kOverflow;
  const Uint128 sum = Uint128{machine.read(in.source, in.size)} + machine.read(in.target, in.size) +
                      (machine.flag(which) ? 1 : 0);
  machine.set_flags(which, flag_if(sum >> (8 * in.size) != 0, which));
  machine.write(in.target, in.size, static_cast<std::uint64_t>(sum));
}

}  // namespace

void run_bit_operation(Interpreter& machine, const Instruction& instruction) {
  const Instruction& in = instruction;
  using enum Op;
  // clang-format off
  switch (in.op) {
    case kShl: case kShr: case kSar: return shift(machine, in);
    case kRol: case kRor: case kRcl: case kRcr: return rotate(machine, in);
    case kShld: case kShrd: return shift_double(machine, in);
    case kBt: case kBts: case kBtr: case kBtc: return test_bit(machine, in);
    case kBsf: case kBsr: return scan_bits(machine, in);
    case kTzcnt: case kLzcnt: case kPopcnt: return count_bits(machine, in);
    case kBswap: case kMovbe: return swap_bytes(machine, in);
    case kCrc32: return accumulate_crc(machine, in);
    case kAndn: case kBextr: case kBlsi: case kBlsmsk: case kBlsr: case kBzhi:
      return manipulate_bits(machine, in);
    case kPdep: case kPext: case kRorx: case kSarx: case kShlx: case kShrx:
      return machine.write(in.target, in.size, flagless_result(machine, in));
    case kMulx: return multiply_without_flags(machine, in);
    case kAdcx: case kAdox: return add_through_flag(machine, in);
    default: return machine.stop(BurstEnd::kUnsupported);
  }
  // clang-format on
}

}  // namespace memprof::runahead
