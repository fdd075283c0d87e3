
#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"

// Moves, arithmetic, atomics, the stack and branches.
namespace memprof::runahead {
namespace {

void add(Interpreter& interpreter, const Instruction& in, std::uint64_t b, bool carry,
         std::uint32_t changed) {
  const std::uint64_t a = interpreter.read(in.target, in.size);
  const std::uint64_t sum = a + b + (carry ? 1 : 0);
  interpreter.set_flags(changed, sum_flags(a, b, sum, in.size));
  interpreter.write(in.target, in.size, sum);
}

void subtract(Interpreter& interpreter, const Instruction& in) {
  // The result of `sub x, x` or `sbb x, x` does not depend on x.
  const bool is_same = in.target == in.source;
  const std::uint64_t a = is_same ? 0 : interpreter.read(in.target, in.size);
  const std::uint64_t b = is_same             ? 0
                          : in.op == Op::kDec ? 1
                                              : interpreter.read(in.source, in.size);
  const std::uint64_t difference = a - b - (in.op == Op::kSbb && interpreter.flag(kCarry) ? 1 : 0);
  interpreter.set_flags(in.op == Op::kDec ? kStatusFlags & ~kCarry : kStatusFlags,
                        difference_flags(a, b, difference, in.size));
  if (in.op != Op::kCmp) {
    interpreter.write(in.target, in.size, difference);
  }
}

void logic(Interpreter& interpreter, const Instruction& in) {
  std::uint64_t result = 0;
  if (in.op != Op::kXor || in.target != in.source) {
    const std::uint64_t a = interpreter.read(in.target, in.size);
    const std::uint64_t b = interpreter.read(in.source, in.size);
    result = in.op == Op::kOr ? a | b : in.op == Op::kXor ? a ^ b : a & b;
    if (in.op == Op::kXor) {
      interpreter.note_hashing();
    }
  }
  interpreter.set_flags(kStatusFlags, result_flags(result, in.size), kAdjust);
  if (in.op != Op::kTest) {
    interpreter.write(in.target, in.size, result);
  }
}

void negate(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t value = interpreter.read(in.target, in.size);
  interpreter.set_flags(kStatusFlags, difference_flags(0, value, -value, in.size));
  interpreter.write(in.target, in.size, -value);
}

// The upper half of a product or a dividend.
OperandSlot upper_half(unsigned size) { return size == 1 ? kFirstHighByte : kRdx; }

constexpr std::uint64_t kLargestIndex = 1 << 30;

void multiply(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.size;
  const bool is_wide = in.op != Op::kImul;
  interpreter.path.note_multiplication();
  const std::uint64_t a = interpreter.read(is_wide ? in.target : in.source, size);
  const std::uint64_t b = interpreter.read(is_wide ? kRax : in.third, size);
  const bool is_signed = in.op != Op::kMulWide;
  if (std::max(a, b) > kLargestIndex) {
    interpreter.note_hashing();
  }
  const Uint128 product =
      is_signed ? static_cast<Uint128>(Int128{sign_extend(a, size)} * sign_extend(b, size))
                : Uint128{a} * b;
  const auto low = static_cast<std::uint64_t>(product);
  const bool fits = product == (is_signed ? static_cast<Uint128>(Int128{sign_extend(low, size)})
                                          : Uint128{truncate(low, size)});
  interpreter.set_flags(kStatusFlags, flag_if(!fits, kCarry | kOverflow),
                        kStatusFlags & ~(kCarry | kOverflow));
  interpreter.write(is_wide ? kRax : in.target, size, low);
  if (is_wide) {
    interpreter.write(upper_half(size), size, static_cast<std::uint64_t>(product >> (8 * size)));
  }
}

// Works on magnitudes, so that a division that would trap is found before it is tried.
void divide(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.size;
  const bool is_signed = in.op == Op::kIdiv;
  interpreter.path.note_division(/*is_of_floats=*/false);
  std::uint64_t divisor = interpreter.read(in.target, size);
  const std::uint64_t upper = interpreter.read(upper_half(size), size);
  Uint128 dividend = (Uint128{upper} << (8 * size)) | interpreter.read(kRax, size);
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
  if (!interpreter.tainted && (!can_divide || quotient > largest)) {
    return interpreter.stop(BurstEnding::kUnsupported);
  }
  interpreter.set_flags(kStatusFlags, 0, kStatusFlags);
  interpreter.write(kRax, size, signs_differ ? -quotient : quotient);
  interpreter.write(upper_half(size), size, dividend_is_negative ? -remainder : remainder);
}

void exchange(Interpreter& interpreter, const Instruction& in) {
  interpreter.is_locked |= in.op == Op::kXchg;
  const std::uint64_t a = interpreter.read(in.target, in.size);
  const std::uint64_t b = interpreter.read(in.source, in.size);
  if (in.op == Op::kXadd) {
    interpreter.set_flags(kStatusFlags, sum_flags(a, b, a + b, in.size));
  }
  interpreter.write(in.source, in.size, a);
  interpreter.write(in.target, in.size, in.op == Op::kXadd ? a + b : b);
}

// Memory is written even when the comparison fails, as the processor does.
void compare_and_exchange(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t found = interpreter.read(in.target, in.size);
  const std::uint64_t expected = interpreter.read(kRax, in.size);
  const std::uint64_t wanted = interpreter.read(in.source, in.size);
  interpreter.set_flags(kStatusFlags, difference_flags(expected, found, expected - found, in.size));
  if (found == expected || in.target == kMemory || interpreter.tainted) {
    interpreter.write(in.target, in.size, found == expected ? wanted : found);
  }
  if (found != expected || interpreter.tainted) {
    interpreter.write(kRax, in.size, found);
  }
}

void compare_and_exchange_pair(Interpreter& interpreter, const Instruction& in) {
  const unsigned half = in.size / 2U;
  std::uint8_t bytes[16] = {};
  interpreter.load_bytes(interpreter.operand, low_bits(in.size), bytes);
  const std::uint64_t found[] = {read_element(bytes, half), read_element(bytes + half, half)};
  const std::uint64_t expected[] = {interpreter.read(kRax, half), interpreter.read(kRdx, half)};
  const bool is_equal = found[0] == expected[0] && found[1] == expected[1];
  interpreter.set_flags(kZero, flag_if(is_equal, kZero));
  if (!is_equal || interpreter.tainted) {
    interpreter.write(kRax, half, found[0]);
    interpreter.write(kRdx, half, found[1]);
  } else {
    write_element(bytes, half, interpreter.read(kRbx, half));
    write_element(bytes + half, half, interpreter.read(kRcx, half));
  }
  interpreter.store_bytes(interpreter.operand, low_bits(in.size), bytes);
}

void load_address(Interpreter& interpreter, const Instruction& in) {
  if (!in.has_memory) {
    return interpreter.stop(BurstEnding::kUnsupported);
  }
  const unsigned size = in.memory.is_32_bit && in.size == 8 ? 4 : in.size;
  const std::uint64_t base = interpreter.read(in.memory.base, size);
  const std::uint64_t index = interpreter.read(in.memory.index, size);
  interpreter.write(
      in.target, size,
      base + index * in.memory.scale + static_cast<std::uint64_t>(in.memory.displacement));
}

void move(Interpreter& interpreter, const Instruction& in) {
  if (in.target == kRsp && in.source != kRbp) [[unlikely]] {
    interpreter.calls.note_new_stack();
  }
  interpreter.path.note_move();
  interpreter.write(in.target, in.size, interpreter.read(in.source, in.source_size));
}

void move_if(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t source = interpreter.read(in.source, in.size);
  const bool moves = interpreter.holds(in.condition);
  interpreter.write(in.target, in.size, moves ? source : interpreter.read(in.target, in.size));
}

void push(Interpreter& interpreter, std::uint64_t value) {
  interpreter.advance(kRsp, -std::uint64_t{8});
  interpreter.store(interpreter.address_in(kRsp), 8, value);
}

std::uint64_t pop(Interpreter& interpreter) {
  const std::uint64_t value = interpreter.load(interpreter.address_in(kRsp), 8);
  interpreter.advance(kRsp, 8);
  return value;
}

void pop_to_operand(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t value = pop(interpreter);
  if (in.has_memory) {  // Its address is worked out from the new stack pointer.
    interpreter.operand = interpreter.address_of(in.memory);
  }
  interpreter.write(in.target, 8, value);
}

void leave(Interpreter& interpreter) {
  interpreter.write(kRsp, 8, interpreter.read(kRbp, 8));
  interpreter.write(kRbp, 8, pop(interpreter));
}

void jump(Interpreter& interpreter, std::uint64_t destination) {
  if (!interpreter.tainted || interpreter.can_decide()) {
    interpreter.registers[kNextIp] = destination;
  }
}

std::uint64_t destination_of(Interpreter& interpreter, const Instruction& in) {
  return interpreter.read(in.target, 8) +
         (in.target == kImmediate ? interpreter.registers[kNextIp] : 0);
}

void jump_if(Interpreter& interpreter, const Instruction& in, bool is_taken) {
  interpreter.path.note_branch(interpreter.ip, is_taken);
  jump(interpreter,
       interpreter.registers[kNextIp] + (is_taken ? static_cast<std::uint64_t>(in.immediate) : 0));
}

void call(Interpreter& interpreter, const Instruction& in) {
  const std::uint64_t return_address = interpreter.registers[kNextIp];
  jump(interpreter, destination_of(interpreter, in));
  push(interpreter, return_address);
  interpreter.calls.note_call(return_address);
}

void return_from_call(Interpreter& interpreter, const Instruction& in) {
  jump(interpreter, pop(interpreter));
  interpreter.registers[kRsp] += static_cast<std::uint16_t>(in.immediate);
  interpreter.calls.note_return(interpreter.registers[kRsp]);
}

// LOOPNE, LOOPE, LOOP and JRCXZ, in the order of their opcodes.
void loop(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.memory.is_32_bit ? 4 : 8;
  const std::uint64_t count = interpreter.read(kRcx, size);
  if (in.condition == 3) {
    return jump_if(interpreter, in, count == 0);
  }
  interpreter.write(kRcx, size, count - 1);
  jump_if(interpreter, in,
          count != 1 && (in.condition == 2 || interpreter.flag(kZero) == (in.condition == 1)));
}

std::uint64_t read_signed(Interpreter& interpreter, OperandSlot place, unsigned size) {
  return static_cast<std::uint64_t>(sign_extend(interpreter.read(place, size), size));
}

void load_flags(Interpreter& interpreter) {
  constexpr std::uint32_t kAlwaysSet = 0x2;
  interpreter.flag(kStatusFlags & ~kOverflow);
  interpreter.write(kFirstHighByte, 1, interpreter.flags | kAlwaysSet);
}

}  // namespace

void run_integer(Interpreter& interpreter, const Instruction& in) {
  const unsigned size = in.size;
  using enum Op;
  // clang-format off
  switch (in.op) {
    case kNop: return;
    case kMov: return move(interpreter, in);
    case kMovsx: return interpreter.write(in.target, size, read_signed(interpreter, in.source, in.source_size));
    case kLea: return load_address(interpreter, in);
    case kCmov: return move_if(interpreter, in);
    case kSet: return interpreter.write(in.target, 1, interpreter.holds(in.condition) ? 1 : 0);
    case kAdd: return add(interpreter, in, interpreter.read(in.source, size), false, kStatusFlags);
    case kAdc: return add(interpreter, in, interpreter.read(in.source, size), interpreter.flag(kCarry), kStatusFlags);
    case kInc: return add(interpreter, in, 1, false, kStatusFlags & ~kCarry);
    case kSub: case kSbb: case kCmp: case kDec: return subtract(interpreter, in);
    case kAnd: case kOr: case kXor: case kTest: return logic(interpreter, in);
    case kNeg: return negate(interpreter, in);
    case kNot: return interpreter.write(in.target, size, ~interpreter.read(in.target, size));
    case kImul: case kMulWide: case kImulWide: return multiply(interpreter, in);
    case kDiv: case kIdiv: return divide(interpreter, in);
    case kWidenRax: return interpreter.write(kRax, size, read_signed(interpreter, kRax, size / 2));
    case kSignToRdx: return interpreter.write(kRdx, size, -(read_signed(interpreter, kRax, size) >> 63));
    case kXchg: case kXadd: return exchange(interpreter, in);
    case kCmpxchg: return compare_and_exchange(interpreter, in);
    case kCmpxchgPair: return compare_and_exchange_pair(interpreter, in);
    case kPush: return push(interpreter, interpreter.read(in.target, 8));
    case kPop: return pop_to_operand(interpreter, in);
    case kLeave: return leave(interpreter);
    case kJump: return jump(interpreter, destination_of(interpreter, in));
    case kJumpIf: return jump_if(interpreter, in, interpreter.holds(in.condition));
    case kCall: return call(interpreter, in);
    case kReturn: return return_from_call(interpreter, in);
    case kLoop: return loop(interpreter, in);
    case kClc: case kStc: return interpreter.set_flags(kCarry, flag_if(in.op == kStc, kCarry));
    case kCmc: return interpreter.set_flags(kCarry, flag_if(!interpreter.flag(kCarry), kCarry));
    case kCld: case kStd: return interpreter.set_flags(kDirection, flag_if(in.op == kStd, kDirection));
    case kLahf: return load_flags(interpreter);
    case kSahf: return interpreter.set_flags(kStatusFlags & ~kOverflow,
                                         static_cast<std::uint32_t>(interpreter.read(kFirstHighByte, 1)));
    case kMovs: case kStos: case kLods: case kCmps: case kScas: return run_string(interpreter, in);
    case kPrefetch: return interpreter.note_prefetch(interpreter.operand);
    case kSystemCall: return interpreter.stop(BurstEnding::kSystemCall);
    default: return run_bit_operation(interpreter, in);
  }
  // clang-format on
}

}  // namespace memprof::runahead
