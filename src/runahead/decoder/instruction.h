#pragma once

#include <cstdint>

namespace memprof::runahead {

// Where an operand is. The general registers are 0 to 15, in the order of their encodings.
using OperandSlot = std::uint8_t;
inline constexpr OperandSlot kRax = 0;
inline constexpr OperandSlot kRcx = 1;
inline constexpr OperandSlot kRdx = 2;
inline constexpr OperandSlot kRbx = 3;
inline constexpr OperandSlot kRsp = 4;
inline constexpr OperandSlot kRbp = 5;
inline constexpr OperandSlot kRsi = 6;
inline constexpr OperandSlot kRdi = 7;
inline constexpr OperandSlot kNowhere = 16;  // Reads as zero.
inline constexpr OperandSlot kNextIp = 17;
inline constexpr OperandSlot kImmediate = 18;
inline constexpr OperandSlot kMemory = 19;
inline constexpr OperandSlot kFirstHighByte = 20;  // AH, CH, DH, BH
inline constexpr OperandSlot kFirstVector = 32;
inline constexpr OperandSlot kFirstMask = 64;

constexpr bool is_vector(OperandSlot place) { return place >= kFirstVector && place < kFirstMask; }
constexpr bool is_mask(OperandSlot place) { return place >= kFirstMask; }

// As in RFLAGS.
inline constexpr std::uint32_t kCarry = 0x1;
inline constexpr std::uint32_t kParity = 0x4;
inline constexpr std::uint32_t kAdjust = 0x10;
inline constexpr std::uint32_t kZero = 0x40;
inline constexpr std::uint32_t kSign = 0x80;
inline constexpr std::uint32_t kDirection = 0x400;
inline constexpr std::uint32_t kOverflow = 0x800;
inline constexpr std::uint32_t kStatusFlags =
    kCarry | kParity | kAdjust | kZero | kSign | kOverflow;

// clang-format off
enum class Op : std::uint8_t {
  kUndecoded, kUnsupported, kSystemCall, kNop,
  kAdd, kOr, kAdc, kSbb, kAnd, kSub, kXor, kCmp,  // In the order of their encodings.
  kTest, kInc, kDec, kNeg, kNot, kMov, kMovsx, kLea, kCmov, kSet,
  kPush, kPop, kLeave, kJump, kJumpIf, kCall, kReturn, kLoop,
  kRol, kRor, kRcl, kRcr, kShl, kShr, kSar, kShld, kShrd,
  kImul, kMulWide, kImulWide, kDiv, kIdiv, kWidenRax, kSignToRdx,
  kXchg, kXadd, kCmpxchg, kCmpxchgPair,
  kBt, kBts, kBtr, kBtc, kBsf, kBsr, kTzcnt, kLzcnt, kPopcnt, kBswap, kMovbe, kCrc32,
  kAndn, kBextr, kBlsi, kBlsmsk, kBlsr, kBzhi, kPdep, kPext,
  kMulx, kRorx, kSarx, kShlx, kShrx, kAdcx, kAdox,
  kClc, kStc, kCmc, kCld, kStd, kLahf, kSahf,
  kMovs, kStos, kLods, kCmps, kScas,
  kPrefetch, kReadClock,
  kVector, kX87,
  kOpaque,  // Only what it reads and writes is known.
};
// clang-format on

enum class SegmentRegister : std::uint8_t { kFlat, kFs, kGs };
enum class Repeat : std::uint8_t { kOnce, kWhileEqual, kWhileUnequal };

struct EffectiveAddress {
  std::int64_t displacement = 0;
  OperandSlot base = kNowhere;
  OperandSlot index = kNowhere;  // A vector register, in a gather or a scatter.
  std::uint8_t scale = 1;
  SegmentRegister segment = SegmentRegister::kFlat;
  bool is_32_bit = false;
};

// Sizes are in bytes.
struct Instruction {
  EffectiveAddress memory;
  std::int64_t immediate = 0;
  Op op = Op::kUndecoded;
  std::uint8_t length = 0;
  std::uint8_t size = 0;
  std::uint8_t source_size = 0;
  OperandSlot target = kNowhere;
  OperandSlot source = kNowhere;
  OperandSlot third = kNowhere;
  std::uint8_t condition = 0;  // The low four bits of the opcode.
  Repeat repeat = Repeat::kOnce;
  bool has_memory = false;
  bool is_locked = false;
};

// Everything that an instruction may change, for when its results cannot be worked out.
struct Effects {
  std::uint32_t vectors = 0;
  std::uint16_t registers = 0;
  std::uint16_t flags = 0;
  std::uint8_t masks = 0;
  bool x87 = false;
  bool float_exceptions = false;  // The flags in MXCSR.
  bool reads_memory = false;
  bool writes_memory = false;
};

// What decides how long a vector instruction takes.
enum class Arithmetic : std::uint8_t { kNone, kSimple, kFloat, kDivision };

// An instruction that Zydis decoded. SSE's `op x, y` is held as AVX's `op x, x, y`, and the only
// input of a unary instruction is `second`.
struct WideInstruction : Instruction {
  Effects effects;
  std::uint16_t mnemonic = 0;
  Arithmetic arithmetic = Arithmetic::kNone;
  OperandSlot first = kNowhere;
  OperandSlot second = kNowhere;
  OperandSlot mask = kNowhere;
  std::uint8_t memory_size = 0;
  std::uint8_t vector_size = 0;   // Of the widest operand.
  std::uint8_t element_size = 0;  // What one bit of the mask governs.
  std::uint8_t masked_size = 0;   // How much of the target the mask governs.
  bool has_immediate = false;
  bool is_sse = false;  // It leaves the bytes above the first 16 alone.
  bool reads_target = false;
  bool zeroes_masked = false;
  bool masks_source = false;  // Only the elements in the mask are read from memory.
  bool broadcasts = false;
};

inline constexpr unsigned kMaxInstructionBytes = 15;

// The bytes at an instruction, padded so that a decoder may read past a bad one.
struct CodeBytes {
  std::uint8_t bytes[32];
  unsigned available;
};

// Decodes the general-purpose instructions, and leaves any other as Op::kUndecoded. Zydis takes
// over ten times as long, and a large program runs too much code for a cache to hide that.
void decode_integer(const CodeBytes& code, Instruction& instruction);

}  // namespace memprof::runahead
