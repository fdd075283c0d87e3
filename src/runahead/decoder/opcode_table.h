#pragma once

#include <array>

#include "runahead/decoder/instruction.h"

// How each general-purpose opcode is laid out, after the opcode maps of Intel's manual.
namespace memprof::runahead::opcodes {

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

enum class Width : std::uint8_t { kByte, kByPrefix, kStack };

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
  Width width = Width::kByPrefix;
  OperandField target = kAbsent;
  OperandField source = kAbsent;
  Literal literal = Literal::kNone;
  Group group = Group::kNone;
  OperandField third = kAbsent;
  std::uint8_t source_size = 0;  // If it differs from the target's.
};

inline constexpr unsigned kEscaped = 0x100;  // Added to an opcode that follows 0F.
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
  table[first] = {op, Width::kByte, target, source, literal, group};
  table[first + 1] = {op, Width::kByPrefix, target, source, literal, group};
}

constexpr void add_arithmetic(OpcodeTable& table) {
  using enum Op;
  using enum Literal;
  constexpr Width kWide = Width::kByPrefix;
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
  constexpr Width kWide = Width::kByPrefix;
  add_pair(table, 0x88, kMov, kRm, kReg);
  add_pair(table, 0x8a, kMov, kReg, kRm);
  add_pair(table, 0xc6, kMov, kRm, kImm, kUpTo32, Group::kOnlyZero);
  add_run(table, 0xb0, 8, {kMov, Width::kByte, kInOpcode, kImm, k8});
  add_run(table, 0xb8, 8, {kMov, kWide, kInOpcode, kImm, kUpTo64});
  table[0x8d] = {kLea, kWide, kReg, kRm};
  table[0x63] = {kMovsx, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 4};
  table[kEscaped + 0xb6] = {kMov, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 1};
  table[kEscaped + 0xb7] = {kMov, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 2};
  table[kEscaped + 0xbe] = {kMovsx, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 1};
  table[kEscaped + 0xbf] = {kMovsx, kWide, kReg, kRm, kNone, Group::kNone, kAbsent, 2};
  table[kEscaped + 0xc3] = {kMov, kWide, kRm, kReg};
  add_run(table, kEscaped + 0x40, 16, {kCmov, kWide, kReg, kRm});
  add_run(table, kEscaped + 0x90, 16, {kSet, Width::kByte, kRm});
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
  constexpr Width kStack = Width::kStack;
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
  table[kEscaped + 0x0d] = {kPrefetch, Width::kByte, kRm, kAbsent, kNone, Group::kHint};
  table[kEscaped + 0x18] = {kPrefetch, Width::kByte, kRm, kAbsent, kNone, Group::kHint};
  // The rest of 0F 18 to 0F 1F does nothing until a processor gives it a meaning, as with RDSSP.
  table[kEscaped + 0x1e] = {kNop, Width::kByte, kRm, kAbsent, kNone, Group::kBranchTarget};
  table[kEscaped + 0x1f] = {kNop, Width::kByPrefix, kRm, kAbsent, kNone, Group::kOnlyZero};
}

constexpr OpcodeTable make_table() {
  OpcodeTable table{};
  add_arithmetic(table);
  add_moves(table);
  add_control(table);
  return table;
}

}  // namespace memprof::runahead::opcodes
