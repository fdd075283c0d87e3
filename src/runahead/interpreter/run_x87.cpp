#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/interpreter.h"
#include "runahead/interpreter/vector_step.h"

// The x87 instructions that compilers make of `long double`, run by the processor.
namespace memprof::runahead {
// NOLINTBEGIN(bugprone-branch-clone): the check cannot tell one asm statement from another.
namespace {

constexpr std::uint16_t kX87ExceptionMasks = 0x3f;
constexpr std::uint16_t kRoundToZero = 0xc00;

enum class Number : std::uint8_t { kFloat, kInteger };
enum class Arithmetic : std::uint8_t { kAdd, kSubtract, kMultiply, kDivide };

// The bytes of any x87 memory operand.
struct alignas(16) Stored {
  std::uint8_t bytes[16];
};

class X87Runner {
 public:
  // Rounds as the program does, with every exception masked, for as long as it lives.
  X87Runner(Interpreter& interpreter, const WideInstruction& in)
      : interpreter_(interpreter), stack_(interpreter.x87), in_(in) {
    asm volatile("fnstcw %0" : "=m"(own_control_));
    adopt(stack_.control);
    interpreter.tainted |= !stack_.control_is_known;
  }
  X87Runner(const X87Runner&) = delete;
  X87Runner& operator=(const X87Runner&) = delete;
  ~X87Runner() { asm volatile("fnclex; fldcw %0" : : "m"(own_control_) : "memory"); }

  void run() {
    // clang-format off
#define MEMPROF_ARITHMETIC(name, what, reversed)                                       \
    MEMPROF_ONLY(F##name): return calculate(what, reversed, Number::kFloat, false);    \
    MEMPROF_ONLY(F##name##P): return calculate(what, reversed, Number::kFloat, true);  \
    MEMPROF_ONLY(FI##name): return calculate(what, reversed, Number::kInteger, false)
#define MEMPROF_UNARY(name) MEMPROF_ONLY(name): \
    return change_top([](long double& value) { asm volatile(#name : "+t"(value)); })
    switch (in_.mnemonic) {
      MEMPROF_ONLY(FLD): return push(source(Number::kFloat));
      MEMPROF_ONLY(FILD): return push(source(Number::kInteger));
      MEMPROF_ONLY(FLDZ): return push(0);
      MEMPROF_ONLY(FLD1): return push(1);
      MEMPROF_ONLY(FST): return store(Number::kFloat, false);
      MEMPROF_ONLY(FSTP): return store(Number::kFloat, true);
      MEMPROF_ONLY(FIST): return store(Number::kInteger, false);
      MEMPROF_ONLY(FISTP): return store(Number::kInteger, true);
      MEMPROF_ONLY(FISTTP): adopt(stack_.control | kRoundToZero); return store(Number::kInteger, true);
      MEMPROF_ARITHMETIC(ADD, Arithmetic::kAdd, false);
      MEMPROF_ARITHMETIC(MUL, Arithmetic::kMultiply, false);
      MEMPROF_ARITHMETIC(SUB, Arithmetic::kSubtract, false);
      MEMPROF_ARITHMETIC(SUBR, Arithmetic::kSubtract, true);
      MEMPROF_ARITHMETIC(DIV, Arithmetic::kDivide, false);
      MEMPROF_ARITHMETIC(DIVR, Arithmetic::kDivide, true);
      MEMPROF_UNARY(FCHS); MEMPROF_UNARY(FABS); MEMPROF_UNARY(FSQRT); MEMPROF_UNARY(FRNDINT);
      MEMPROF_ONLY(FXCH): return exchange();
      MEMPROF_ONLY(FCOMI): MEMPROF_ONLY(FUCOMI): return compare(false);
      MEMPROF_ONLY(FCOMIP): MEMPROF_ONLY(FUCOMIP): return compare(true);
      MEMPROF_ONLY(FCMOVB): return move_if(2);
      MEMPROF_ONLY(FCMOVNB): return move_if(3);
      MEMPROF_ONLY(FCMOVE): return move_if(4);
      MEMPROF_ONLY(FCMOVNE): return move_if(5);
      MEMPROF_ONLY(FCMOVBE): return move_if(6);
      MEMPROF_ONLY(FCMOVNBE): return move_if(7);
      MEMPROF_ONLY(FCMOVU): return move_if(10);
      MEMPROF_ONLY(FCMOVNU): return move_if(11);
      MEMPROF_ONLY(FNSTCW): return interpreter_.store(interpreter_.operand, 2, stack_.control);
      MEMPROF_ONLY(FLDCW): return load_control();
      MEMPROF_ONLY(FNINIT): MEMPROF_ONLY(FLDENV): MEMPROF_ONLY(FNSTENV):
        stack_.control_is_known = false;
        return interpreter_.run_opaque(in_);
      default: return interpreter_.run_opaque(in_);
    }
    // clang-format on
  }

 private:
  static void adopt(unsigned control) {
    const auto masked = static_cast<std::uint16_t>(control | kX87ExceptionMasks);
    asm volatile("fldcw %0" : : "m"(masked) : "memory");
  }

  long double at(unsigned depth) {
    interpreter_.tainted |= !stack_.is_known(depth);
    return stack_.value(depth);
  }
  void set(unsigned depth, long double value) { stack_.set(depth, value, !interpreter_.tainted); }
  void push(long double value) { stack_.push(value, !interpreter_.tainted); }
  void pop_if(bool pops) {
    if (pops) {
      stack_.pop();
    }
  }

  long double source(Number kind) {
    if (in_.source != kMemory) {
      return at(in_.source);
    }
    Stored stored{};
    interpreter_.load_bytes(interpreter_.operand, low_bits(in_.memory_size), stored.bytes);
    long double value = 0;
    if (kind == Number::kInteger) {
      const std::int64_t integer = sign_extend(read_element(stored.bytes, 8), in_.memory_size);
      asm volatile("fildll %1" : "=t"(value) : "m"(integer));
    } else if (in_.memory_size == 4) {
      asm volatile("flds %1" : "=t"(value) : "m"(stored));
    } else if (in_.memory_size == 8) {
      asm volatile("fldl %1" : "=t"(value) : "m"(stored));
    } else {
      asm volatile("fldt %1" : "=t"(value) : "m"(stored));
    }
    return value;
  }

  void store(Number kind, bool pops) {
    const long double value = at(0);
    if (in_.source != kMemory) {
      set(in_.source, value);
      return pop_if(pops);
    }
    Stored stored{};
    const unsigned size = in_.memory_size;
#define MEMPROF_STORE(name) asm volatile(name " %0" : "+m"(stored) : "t"(value) : "st")
    if (kind == Number::kInteger && size == 2) {
      MEMPROF_STORE("fistps");
    } else if (kind == Number::kInteger && size == 4) {
      MEMPROF_STORE("fistpl");
    } else if (kind == Number::kInteger) {
      MEMPROF_STORE("fistpll");
    } else if (size == 4) {
      MEMPROF_STORE("fstps");
    } else if (size == 8) {
      MEMPROF_STORE("fstpl");
    } else {
      MEMPROF_STORE("fstpt");
    }
    interpreter_.store_bytes(interpreter_.operand, low_bits(size), stored.bytes);
    pop_if(pops);
  }

  void calculate(Arithmetic what, bool reversed, Number kind, bool pops) {
    const long double target = at(in_.target);
    const long double other = in_.target == 0 ? source(kind) : at(0);
    long double a = reversed ? other : target;
    const long double b = reversed ? target : other;
#define MEMPROF_CALCULATE(name) asm volatile(name " %%st(1), %%st" : "+t"(a) : "u"(b))
    if (what == Arithmetic::kAdd) {
      MEMPROF_CALCULATE("fadd");
    } else if (what == Arithmetic::kSubtract) {
      MEMPROF_CALCULATE("fsub");
    } else if (what == Arithmetic::kMultiply) {
      MEMPROF_CALCULATE("fmul");
    } else {
      MEMPROF_CALCULATE("fdiv");
    }
    // Which of two NaNs survives depends on how they were loaded.
    interpreter_.tainted |=
        __builtin_isunordered(target, target) && __builtin_isunordered(other, other);
    set(in_.target, a);
    pop_if(pops);
  }

  template <typename Change>
  void change_top(Change change) {
    long double value = at(0);
    change(value);
    set(0, value);
  }

  void exchange() {
    const long double top = stack_.value(0);
    const bool top_is_known = stack_.is_known(0);
    stack_.set(0, stack_.value(in_.source), stack_.is_known(in_.source));
    stack_.set(in_.source, top, top_is_known);
  }

  void compare(bool pops) {
    const long double a = at(0);
    const long double b = at(in_.source);
    bool zero = false;
    bool parity = false;
    bool carry = false;
    asm volatile("fucomi %%st(1), %%st"
                 : "=@ccz"(zero), "=@ccp"(parity), "=@ccc"(carry)
                 : "t"(a), "u"(b));
    interpreter_.set_flags(
        kStatusFlags, flag_if(zero, kZero) | flag_if(parity, kParity) | flag_if(carry, kCarry));
    pop_if(pops);
  }

  void move_if(unsigned condition) {
    const long double top = at(0);
    const long double other = at(in_.source);
    set(0, interpreter_.holds(condition) ? other : top);
  }

  // Of the bits that mean nothing, the processor sets one and clears the rest.
  void load_control() {
    interpreter_.tainted = false;
    stack_.control =
        static_cast<std::uint16_t>((interpreter_.load(interpreter_.operand, 2) & 0x1f3f) | 0x40);
    stack_.control_is_known = !interpreter_.tainted;
  }

  Interpreter& interpreter_;
  X87Registers& stack_;
  const WideInstruction& in_;
  std::uint16_t own_control_ = 0;
};

}  // namespace
// NOLINTEND(bugprone-branch-clone)

void run_x87(Interpreter& interpreter, const WideInstruction& instruction) {
  X87Runner(interpreter, instruction).run();
}

}  // namespace memprof::runahead
