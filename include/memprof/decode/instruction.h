#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "memprof/abi/data_source.h"
#include "memprof/base/bytes.h"
#include "memprof/decode/timer_gaps.h"

// Single instructions of either architecture, on any host. Safe on any bytes, from any thread.
namespace memprof::decode {

enum class InstructionSet : std::uint8_t { kX86, kArm64 };  // both in 64-bit mode

inline constexpr std::size_t kMaxInstructionBytes = 15;

// From an ELF header's class and e_machine.
std::optional<InstructionSet> instruction_set_of(bool is_64_bit, std::uint16_t machine);

// A register's position among the words of a sample: see abi/user_registers.h.
using RegisterSlot = std::uint8_t;

// Nothing if the sample is too short to hold the register.
std::optional<std::uint64_t> register_value(Bytes registers, RegisterSlot slot);

enum class IndexWidth : std::uint8_t { kFull, kUnsigned32, kSigned32 };

// (base + index * scale + displacement) & address_mask
struct MemoryOperand {
  std::optional<RegisterSlot> base;
  std::optional<RegisterSlot> index;
  IndexWidth index_width = IndexWidth::kFull;
  std::int8_t scale = 1;
  bool pc_relative = false;  // the base is the address of the instruction's first byte
  std::int64_t displacement = 0;
  std::uint64_t address_mask = UINT64_MAX;

  // Nothing if `registers` lacks one that is needed.
  std::optional<std::uint64_t> address(Bytes registers, std::uint64_t pc) const;
};

enum class Flow : std::uint8_t {
  kNext,
  kBranch,  // conditional, and changes no register
  kJump,    // never goes on to the next instruction
  kCall,
};

// What an instruction does to memory: either a gap or an operand that gives the address.
struct DataAccess {
  std::uint8_t op = abi::kOpNone;  // zero if it is not known
  std::optional<TimerGap> gap = TimerGap::kNotMemory;
  MemoryOperand operand;

  static DataAccess at(const MemoryOperand& operand, std::uint8_t op) {
    return {.op = op, .gap = std::nullopt, .operand = operand};
  }
  static DataAccess without_address(TimerGap gap, std::uint8_t op = 0) {
    return {.op = op, .gap = gap};
  }
};

struct DecodedInstruction {
  std::uint8_t length = 0;
  Flow flow = Flow::kNext;
  // For the registers as the instruction leaves them or, if it repeats, between two repetitions.
  DataAccess access;
  // The same access, for the registers as the instruction finds them.
  DataAccess coming_access;
  // The other access of a string instruction that has two.
  std::optional<DataAccess> string_source;
  // The bytes that one access moves, whether or not its address can be rebuilt. Zero if not known.
  std::uint16_t access_width = 0;
  // Set if it is interrupted in place: the register that counts the repetitions left.
  std::optional<RegisterSlot> repeat_counter;
  // It retires as one operation with a conditional branch that follows it.
  bool fuses_with_branch = false;
};

// The instruction that `code` starts with, or nothing if that is cut short or invalid.
std::optional<DecodedInstruction> decode_instruction(InstructionSet set, Bytes code);

// As an assembler would take it: AT&T syntax on x86-64. Branch targets are relative to `address`.
// On arm64, a word that is not known is ".inst 0x...".
std::optional<std::string> instruction_text(InstructionSet set, Bytes code, std::uint64_t address);

}  // namespace memprof::decode
