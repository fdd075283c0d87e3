#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "memprof/base/bytes.h"
#include "memprof/decode/instruction.h"

// What an instruction does to the general registers, as far as pointer arithmetic goes. The halves
// of a register are not told apart, and overflow is ignored. Safe on any bytes, from any thread.
namespace memprof::decode {

// By its number in DWARF.
using Register = std::uint8_t;
// Holds a value between two operations of one instruction.
inline constexpr Register kScratchRegister = 32;
inline constexpr std::size_t kRegisterCount = 33;

// base + index * scale + constant
struct RegisterSum {
  std::optional<Register> base;
  std::optional<Register> index;
  std::int64_t scale = 1;
  std::int64_t constant = 0;
  bool is_in_image = false;  // the constant is an ELF address, made from the program counter

  bool operator==(const RegisterSum&) const = default;
};

struct Operation {
  enum class Kind : std::uint8_t {
    kSum,
    kProduct,   // of the base and the index
    kSelect,    // the base or the index
    kMultiple,  // some multiple of the scale
    kLoad,      // the word that is `constant` past the instruction's address operand
    kStore,     // the same word is given the value of `target`
  };

  Kind kind = Kind::kSum;
  Register target = 0;
  RegisterSum operands;
};

enum class Control : std::uint8_t {
  kNext,
  kPadding,  // goes on to the next, and does nothing
  kBranch,
  kJump,
  kCall,
  kReturn,
  kTrap,
};

struct Effect {
  std::uint8_t length = 0;
  Control control = Control::kNext;
  std::optional<std::uint64_t> target;  // unless it goes through a register or memory

  // The one place that it accesses, for the registers as they were before it.
  std::optional<RegisterSum> address;
  std::uint16_t bytes_stored = 0;

  // A bit for each register that gets a value which no operation describes. For a call, this
  // leaves out what the callee does.
  std::uint32_t clobbered = 0;
  // One that it copies to a vector register, as a compiler does to store two pointers at once.
  std::optional<Register> to_vector;

  // In order.
  std::span<const Operation> operations() const { return std::span(operations_).first(count_); }
  // Whether the next instruction may be the next to run.
  bool falls_through() const {
    return control != Control::kJump && control != Control::kReturn && control != Control::kTrap;
  }
  bool writes(std::optional<Register> number) const {
    return number && ((clobbered >> *number & 1) != 0 ||
                      std::ranges::any_of(operations(), [&](const Operation& operation) {
                        return operation.kind != Operation::Kind::kStore &&
                               operation.target == number;
                      }));
  }
  void add(const Operation& operation) {
    operations_.at(count_++) = operation;
    if (operation.kind != Operation::Kind::kStore && operation.target != kScratchRegister) {
      clobbered &= ~(1U << operation.target);
    }
  }

 private:
  std::array<Operation, 3> operations_{};
  std::uint8_t count_ = 0;
};

struct CallingConvention {
  Register stack_pointer;
  Register frame_pointer;
  Register result;
  std::array<Register, 3> arguments;
  std::uint32_t results;       // a bit for each that a call may return a value in
  std::uint32_t clobbered;     // by a call
  std::int64_t frame_address;  // DWARF's CFA, from the stack pointer at a function's entry
};

const CallingConvention& calling_convention(InstructionSet set);

// Of the instruction that `code` starts with, which is at the ELF address `address`.
std::optional<Effect> decode_effect(InstructionSet set, Bytes code, std::uint64_t address);

}  // namespace memprof::decode
