#include <cstring>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"

// Moves, arithmetic, atomics, the stack and branches.
namespace memprof::runahead {
namespace {

void add(Interpreter& machine, const Instruction& in, std::uint64_t b, bool carry,
         std::uint32_t changed) {
  const std::uint64_t a = machine.read(in.target, in.size);
  const std::uint64_t sum = a + b + (carry ? 1 : 0);
  machine.set_flags(changed, sum_flags(a, b, sum, in.size));
  machine.write(in.target, in.size, sum);
}

void subtract(Interpreter& machine, const Instruction& in) {
  // The result of `sub x, x` or `sbb x, x` does not depend on x.
  const bool is_same = in.target == in.source;
  const std::uint64_t a = is_same ? 0 : machine.read(in.target, in.size);
  const std::uint64_t b = is_same ? 0 : in.op == Op::kDec ? 1 : machine.read(in.source, in.size);
  const std::uint64_t difference = a - b - (in.op == Op::kSbb && machine.flag(kCarry) ? 1 : 0);
  machine.set_flags(in.op == Op::kDec ? kStatusFlags & ~kCarry : kStatusFlags,
                    difference_flags(a, b, difference, in.size));
  if (in.op != Op::kCmp) {
    machine.write(in.target, in.size, difference);
  }
}

void logic(Interpreter& machine, const Instruction& in) {
  std::uint64_t result = 0;
  if (in.op != Op::kXor || in.target != in.source) {
    const std::uint64_t a = machine.read(in.target, in.size);
    const std::uint64_t b = machine.read(in.source, in.size);
    result = in.op == Op::kOr ? a | b : in.op == Op::kXor ? a ^ b : a & b;
  }
  machine.set_flags(kStatusFlags, result_flags(result, in.size), kAdjust);
  if (in.op != Op::kTest) {
    machine.write(in.target, in.size, result);
  }
}

void negate(Interpreter& machine, const Instruction& in) {
  const std::uint64_t value = machine.read(in.target, in.size);
  machine.set_flags(kStatusFlags, difference_flags(0, value, -value, in.size));
  machine.write(in.target, in.size, -value);
}

// The upper half of a product or a dividend.
Place upper_half(unsigned size) { return size == 1 ? kFirstHighByte : kRdx; }

void multiply(Interpreter& machine, const Instruction& in) {
  const unsigned size = in.size;
  const bool is_wide = in.op != Op::kImul;
  const std::uint64_t a = machine.read(is_wide ? in.target : in.source, size);
  const std::uint64_t b = machine.read(is_wide ? kRax : in.third, size);
  const bool is_signed = in.op != Op::kMulWide;
  const Uint128 product =
      is_signed ? static_cast<Uint128>(Int128{sign_extend(a, size)} * sign_extend(b, size))
                : Uint128{a} * b;
  const auto low = static_cast<std::uint64_t>(product);
  const bool fits = product == (is_signed ? static_cast<Uint128>(Int128{sign_extend(low, size)})
                                          : Uint128{truncate(low, size)});
  machine.set_flags(kStatusFlags, flag_if(!fits, kCarry | kOverflow),
                    kStatusFlags & ~(kCarry | kOverflow));
  machine.write(is_wide ? kRax : in.target, size, low);
  if (is_wide) {
    machine.write(upper_half(size), size, static_cast<std::uint64_t>(product >> (8 * size)));
  }
}

// Works on magnitudes, so that a division that would trap is found before it is tried.
void divide(Interpreter& machine, const Instruction& in) {
  const unsigned size = in.size;
  const bool is_signed = in.op == Op::kIdiv;
  std::uint64_t divisor = machine.read(in.target, size);
  const std::uint64_t upper = machine.read(upper_half(size), size);
  Uint128 dividend = (Uint128{upper} << (8 * size)) | machine.read(kRax, size);
  const bool dividend_is_negative = is_signed && sign_bit(upper, size);
  const bool signs_differ = dividend_is_negative != (is_signed && sign_bit(divisor, size));
  if (dividend_is_negative) {
    dividend = -(dividend << (128 - 16 * size)) >> (128 - 16 * size);
  }
  if (is_signed && sign_bit(divisor, size)) {
    divisor = truncate(-divisor, size);
  }
  auto quotient = static_cast<std::uint64_t>(dividend);
  auto remainder = static_cast<std::uint64_t>(dividend >> 64);
  const bool can_divide = remainder < divisor;
  if (can_divide) {
    asm volatile("divq %2" : "+a"(quotient), "+d"(remainder) : "r"(divisor) : "cc");
  }
  const std::uint64_t largest =
      is_signed ? low_bits(8 * size - 1) + (signs_differ ? 1 : 0) : low_bits(8 * size);
  if (!machine.tainted && (!can_divide || quotient > largest)) {
    return machine.stop(BurstEnd::kUnsupported);
  }
  machine.set_flags(kStatusFlags, 0, kStatusFlags);
  machine.write(kRax, size, signs_differ ? -quotient : quotient);
  machine.write(upper_half(size), size, dividend_is_negative ? -remainder : remainder);
}

void exchange(Interpreter& machine, const Instruction& in) {
  machine.is_locked |= in.op == Op::kXchg;
  const std::uint64_t a = machine.read(in.target, in.size);
  const std::uint64_t b = machine.read(in.source, in.size);
  if (in.op == Op::kXadd) {
    machine.set_flags(kStatusFlags, sum_flags(a, b, a + b, in.size));
  }
  machine.write(in.source, in.size, a);
  machine.write(in.target, in.size, in.op == Op::kXadd ? a + b : b);
}

// Memory is written even when the comparison fails, as the processor does.
void compare_and_exchange(Interpreter& machine, const Instruction& in) {
  const std::uint64_t found = machine.read(in.target, in.size);
  const std::uint64_t expected = machine.read(kRax, in.size);
  const std::uint64_t wanted = machine.read(in.source, in.size);
  machine.set_flags(kStatusFlags, difference_flags(expected, found, expected - found, in.size));
  if (found == expected || in.target == kMemory || machine.tainted) {
    machine.write(in.target, in.size, found == expected ? wanted : found);
  }
  if (found != expected || machine.tainted) {
    machine.write(kRax, in.size, found);
  }
}

void compare_and_exchange_pair(Interpreter& machine, const Instruction& in) {
  const unsigned half = in.size / 2U;
  std::uint8_t bytes[16] = {};
  machine.load_bytes(machine.operand, low_bits(in.size), bytes);
  const std::uint64_t found[] = {read_element(bytes, half), read_element(bytes + half, half)};
  const std::uint64_t expected[] = {machine.read(kRax, half), machine.read(kRdx, half)};
  const bool is_equal = found[0] == expected[0] && found[1] == expected[1];
  machine.set_flags(kZero, flag_if(is_equal, kZero));
  if (!is_equal || machine.tainted) {
    machine.write(kRax, half, found[0]);
    machine.write(kRdx, half, found[1]);
  } else {
    write_element(bytes, half, machine.read(kRbx, half));
    write_element(bytes + half, half, machine.read(kRcx, half));
  }
  machine.store_bytes(machine.operand, low_bits(in.size), bytes);
}

void load_address(Interpreter& machine, const Instruction& in) {
  if (!in.has_memory) {
    return machine.stop(BurstEnd::kUnsupported);
  }
  const unsigned size = in.memory.is_32_bit && in.size == 8 ? 4 : in.size;
  const std::uint64_t base = machine.read(in.memory.base, size);
  const std::uint64_t index = machine.read(in.memory.index, size);
  machine.write(
      in.target, size,
      base + index * in.memory.scale + static_cast<std::uint64_t>(in.memory.displacement));
}

void move_if(Interpreter& machine, const Instruction& in) {
  const std::uint64_t source = machine.read(in.source, in.size);
  const bool moves = machine.holds(in.condition);
  machine.write(in.target, in.size, moves ? source : machine.read(in.target, in.size));
}

void push(Interpreter& machine, std::uint64_t value) {
  machine.advance(kRsp, -std::uint64_t{8});
  machine.store(machine.address_in(kRsp), 8, value);
}

std::uint64_t pop(Interpreter& machine) {
  const std::uint64_t value = machine.load(machine.address_in(kRsp), 8);
  machine.advance(kRsp, 8);
  return value;
}

void pop_to_operand(Interpreter& machine, const Instruction& in) {
  const std::uint64_t value = pop(machine);
  if (in.has_memory) {  // Its address is worked out from the new stack pointer.
    machine.operand = machine.address_of(in.memory);
  }
  machine.write(in.target, 8, value);
}

void leave(Interpreter& machine) {
  machine.write(kRsp, 8, machine.read(kRbp, 8));
  machine.write(kRbp, 8, pop(machine));
}

void jump(Interpreter& machine, std::uint64_t destination) {
  if (!machine.tainted || machine.can_decide()) {
    machine.registers[kNextIp] = destination;
  }
}

std::uint64_t destination_of(Interpreter& machine, const Instruction& in) {
  return machine.read(in.target, 8) + (in.target == kImmediate ? machine.registers[kNextIp] : 0);
}

void jump_if(Interpreter& machine, const Instruction& in, bool is_taken) {
  jump(machine,
       machine.registers[kNextIp] + (is_taken ? static_cast<std::uint64_t>(in.immediate) : 0));
}

void call(Interpreter& machine, const Instruction& in) {
  const std::uint64_t return_address = machine.registers[kNextIp];
  jump(machine, destination_of(machine, in));
  push(machine, return_address);
  machine.calls.note_call(return_address);
}

void return_from_call(Interpreter& machine, const Instruction& in) {
  jump(machine, pop(machine));
  machine.registers[kRsp] += static_cast<std::uint16_t>(in.immediate);
  machine.calls.note_return(machine.registers[kRsp]);
}

// LOOPNE, LOOPE, LOOP and JRCXZ, in the order of their opcodes.
void loop(Interpreter& machine, const Instruction& in) {
  const unsigned size = in.memory.is_32_bit ? 4 : 8;
  const std::uint64_t count = machine.read(kRcx, size);
  if (in.condition == 3) {
    return jump_if(machine, in, count == 0);
  }
  machine.write(kRcx, size, count - 1);
  jump_if(machine, in,
          count != 1 && (in.condition == 2 || machine.flag(kZero) == (in.condition == 1)));
}

std::uint64_t read_signed(Interpreter& machine, Place place, unsigned size) {
  return static_cast<std::uint64_t>(sign_extend(machine.read(place, size), size));
}

void load_flags(Interpreter& machine) {
  constexpr std::uint32_t kAlwaysSet = 0x2;
  machine.flag(kStatusFlags & ~kOverflow);
  machine.write(kFirstHighByte, 1, machine.flags | kAlwaysSet);
}

}  // namespace

void run_integer(Interpreter& machine, const Instruction& instruction) {
  const Instruction& in = instruction;
  const unsigned size = in.size;
  using enum Op;
  // clang-format off
  switch (in.op) {
    case kNop: return;
    case kMov: return machine.write(in.target, size, machine.read(in.source, in.source_size));
    case kMovsx: return machine.write(in.target, size, read_signed(machine, in.source, in.source_size));
    case kLea: return load_address(machine, in);
    case kCmov: return move_if(machine, in);
    case kSet: return machine.write(in.target, 1, machine.holds(in.condition) ? 1 : 0);
    case kAdd: return add(machine, in, machine.read(in.source, size), false, kStatusFlags);
    case kAdc: return add(machine, in, machine.read(in.source, size), machine.flag(kCarry), kStatusFlags);
    case kInc: return add(machine, in, 1, false, kStatusFlags & ~kCarry);
    case kSub: case kSbb: case kCmp: case kDec: return subtract(machine, in);
    case kAnd: case kOr: case kXor: case kTest: return logic(machine, in);
    case kNeg: return negate(machine, in);
    case kNot: return machine.write(in.target, size, ~machine.read(in.target, size));
    case kImul: case kMulWide: case kImulWide: return multiply(machine, in);
    case kDiv: case kIdiv: return divide(machine, in);
    case kWidenRax: return machine.write(kRax, size, read_signed(machine, kRax, size / 2));
    case kSignToRdx: return machine.write(kRdx, size, -(read_signed(machine, kRax, size) >> 63));
    case kXchg: case kXadd: return exchange(machine, in);
    case kCmpxchg: return compare_and_exchange(machine, in);
    case kCmpxchgPair: return compare_and_exchange_pair(machine, in);
    case kPush: return push(machine, machine.read(in.target, 8));
    case kPop: return pop_to_operand(machine, in);
    case kLeave: return leave(machine);
    case kJump: return jump(machine, destination_of(machine, in));
    case kJumpIf: return jump_if(machine, in, machine.holds(in.condition));
    case kCall: return call(machine, in);
    case kReturn: return return_from_call(machine, in);
    case kLoop: return loop(machine, in);
    case kClc: case kStc: return machine.set_flags(kCarry, flag_if(in.op == kStc, kCarry));
    case kCmc: return machine.set_flags(kCarry, flag_if(!machine.flag(kCarry), kCarry));
    case kCld: case kStd: return machine.set_flags(kDirection, flag_if(in.op == kStd, kDirection));
    case kLahf: return load_flags(machine);
    case kSahf: return machine.set_flags(kStatusFlags & ~kOverflow,
                                         static_cast<std::uint32_t>(machine.read(kFirstHighByte, 1)));
    case kMovs: case kStos: case kLods: case kCmps: case kScas: return run_string(machine, in);
    case kPrefetch: return machine.note_prefetch(machine.operand);
    case kSystemCall: return machine.stop(BurstEnd::kSystemCall);
    default: return run_bit_operation(machine, in);
  }
  // clang-format on
}

}  // namespace memprof::runahead
