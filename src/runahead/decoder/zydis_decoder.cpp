#include "runahead/decoder/zydis_decoder.h"

#include <algorithm>
#include <cstring>
#include <span>

#include <Zydis/Zydis.h>

#include "memprof/freestanding/apx.h"
#include "memprof/runahead/runahead.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kWidestOperandBytes = 64;

OperandSlot place_of(ZydisRegister name) {
  struct Run {
    ZydisRegister first;
    ZydisRegister last;
    OperandSlot place;
  };
  static constexpr Run kRuns[] = {
      {ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_XMM31, kFirstVector},
      {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15, kRax},
      {ZYDIS_REGISTER_EAX, ZYDIS_REGISTER_R15D, kRax},
      {ZYDIS_REGISTER_YMM0, ZYDIS_REGISTER_YMM31, kFirstVector},
      {ZYDIS_REGISTER_ZMM0, ZYDIS_REGISTER_ZMM31, kFirstVector},
      {ZYDIS_REGISTER_K0, ZYDIS_REGISTER_K7, kFirstMask},
      {ZYDIS_REGISTER_EIP, ZYDIS_REGISTER_EIP, kNextIp},
      {ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_RIP, kNextIp},
      {ZYDIS_REGISTER_AX, ZYDIS_REGISTER_R15W, kRax},
      {ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL, kRax},
      {ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH, kFirstHighByte},
      {ZYDIS_REGISTER_SPL, ZYDIS_REGISTER_R15B, kRsp},
  };
  for (const Run& run : kRuns) {
    if (name >= run.first && name <= run.last) {
      return static_cast<OperandSlot>(run.place + (name - run.first));
    }
  }
  return kNowhere;
}

bool is_mmx(ZydisRegister name) { return name >= ZYDIS_REGISTER_MM0 && name <= ZYDIS_REGISTER_MM7; }

OperandSlot place_of(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? place_of(operand.reg.value)
         : operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? kMemory
                                                     : kImmediate;
}

// Of a whole vector register, however little of it the instruction uses.
std::uint8_t size_of(const ZydisDecodedOperand& operand) {
  if (!is_vector(place_of(operand))) {
    return static_cast<std::uint8_t>(operand.size / 8);
  }
  return operand.reg.value >= ZYDIS_REGISTER_ZMM0   ? 64
         : operand.reg.value >= ZYDIS_REGISTER_YMM0 ? 32
                                                    : 16;
}

bool is_read(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
}

bool is_written(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

// The interpreter steps over an instruction that it has not been taught by forgetting the operands
// that Zydis lists as written. That list can be short: VP2INTERSECT writes a pair of masks, and
// Zydis names one. So it is trusted only for the finished instruction sets below, in which the
// differential test has compared it with a processor. Anything else ends the burst.

#define MEMPROF_EVERY_WIDTH(name)  \
  case ZYDIS_ISA_SET_##name##_128: \
  case ZYDIS_ISA_SET_##name##_256: \
  case ZYDIS_ISA_SET_##name##_512

// clang-format off
bool is_vouched_for(ZydisISASet part_of_avx512) {
  switch (part_of_avx512) {
    MEMPROF_EVERY_WIDTH(AVX512F): case ZYDIS_ISA_SET_AVX512F_128N: case ZYDIS_ISA_SET_AVX512F_KOP:
    case ZYDIS_ISA_SET_AVX512F_SCALAR:
    MEMPROF_EVERY_WIDTH(AVX512BW): case ZYDIS_ISA_SET_AVX512BW_128N: case ZYDIS_ISA_SET_AVX512BW_KOP:
    MEMPROF_EVERY_WIDTH(AVX512DQ): case ZYDIS_ISA_SET_AVX512DQ_128N: case ZYDIS_ISA_SET_AVX512DQ_KOP:
    case ZYDIS_ISA_SET_AVX512DQ_SCALAR:
    MEMPROF_EVERY_WIDTH(AVX512CD): MEMPROF_EVERY_WIDTH(AVX512_BF16):
    MEMPROF_EVERY_WIDTH(AVX512_BITALG): MEMPROF_EVERY_WIDTH(AVX512_GFNI):
    MEMPROF_EVERY_WIDTH(AVX512_IFMA): MEMPROF_EVERY_WIDTH(AVX512_VAES):
    MEMPROF_EVERY_WIDTH(AVX512_VBMI): MEMPROF_EVERY_WIDTH(AVX512_VBMI2):
    MEMPROF_EVERY_WIDTH(AVX512_VNNI): MEMPROF_EVERY_WIDTH(AVX512_VPCLMULQDQ):
    MEMPROF_EVERY_WIDTH(AVX512_VPOPCNTDQ):
      return true;
    default: return false;
  }
}

bool lists_every_effect(const ZydisDecodedInstruction& decoded) {
  switch (decoded.meta.isa_ext) {
    case ZYDIS_ISA_EXT_X87: case ZYDIS_ISA_EXT_MMX: case ZYDIS_ISA_EXT_SSE: case ZYDIS_ISA_EXT_SSE2:
    case ZYDIS_ISA_EXT_SSE3: case ZYDIS_ISA_EXT_SSSE3: case ZYDIS_ISA_EXT_SSE4:
    case ZYDIS_ISA_EXT_SSE4A: case ZYDIS_ISA_EXT_AES: case ZYDIS_ISA_EXT_PCLMULQDQ:
    case ZYDIS_ISA_EXT_SHA: case ZYDIS_ISA_EXT_GFNI: case ZYDIS_ISA_EXT_AVX: case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_AVX2GATHER: case ZYDIS_ISA_EXT_AVXAES: case ZYDIS_ISA_EXT_AVX_VNNI:
    case ZYDIS_ISA_EXT_F16C: case ZYDIS_ISA_EXT_FMA: case ZYDIS_ISA_EXT_VAES:
    case ZYDIS_ISA_EXT_VPCLMULQDQ:
      return true;
    default: return is_vouched_for(decoded.meta.isa_set);
  }
}
// clang-format on

#undef MEMPROF_EVERY_WIDTH

// A prefix that means nothing to Zydis may make another instruction on a newer processor, as F3
// made TZCNT of BSF.
bool has_unexplained_prefix(const ZydisDecodedInstruction& decoded) {
  return std::ranges::any_of(
      std::span(decoded.raw.prefixes, decoded.raw.prefix_count), [&](const auto& prefix) {
        const bool sets_width = decoded.operand_width == 16 && decoded.operand_count_visible > 0;
        return prefix.type != ZYDIS_PREFIX_TYPE_MANDATORY &&
               (prefix.value == 0xf2 || prefix.value == 0xf3 ||
                (prefix.value == 0x66 && !sets_width));
      });
}

// Op::kUndecoded if the mnemonic alone does not say.
Op op_of(ZydisMnemonic mnemonic) {
  // clang-format off
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADCX: return Op::kAdcx;
    case ZYDIS_MNEMONIC_ADOX: return Op::kAdox;
    case ZYDIS_MNEMONIC_ANDN: return Op::kAndn;
    case ZYDIS_MNEMONIC_BEXTR: return Op::kBextr;
    case ZYDIS_MNEMONIC_BLSI: return Op::kBlsi;
    case ZYDIS_MNEMONIC_BLSMSK: return Op::kBlsmsk;
    case ZYDIS_MNEMONIC_BLSR: return Op::kBlsr;
    case ZYDIS_MNEMONIC_BZHI: return Op::kBzhi;
    case ZYDIS_MNEMONIC_CRC32: return Op::kCrc32;
    case ZYDIS_MNEMONIC_MOV: return Op::kMov;
    case ZYDIS_MNEMONIC_MOVBE: return Op::kMovbe;
    case ZYDIS_MNEMONIC_MULX: return Op::kMulx;
    case ZYDIS_MNEMONIC_PDEP: return Op::kPdep;
    case ZYDIS_MNEMONIC_PEXT: return Op::kPext;
    case ZYDIS_MNEMONIC_RORX: return Op::kRorx;
    case ZYDIS_MNEMONIC_SARX: return Op::kSarx;
    case ZYDIS_MNEMONIC_SHLX: return Op::kShlx;
    case ZYDIS_MNEMONIC_SHRX: return Op::kShrx;
    case ZYDIS_MNEMONIC_CMPXCHG8B: case ZYDIS_MNEMONIC_CMPXCHG16B:
      return Op::kCmpxchgPair;
    case ZYDIS_MNEMONIC_RDTSC: case ZYDIS_MNEMONIC_RDTSCP:
      return Op::kReadClock;
    case ZYDIS_MNEMONIC_INT: case ZYDIS_MNEMONIC_SYSCALL: case ZYDIS_MNEMONIC_SYSENTER:
      return Op::kSystemCall;
    // Not NOP: those that the integer decoder leaves are reserved for future instructions.
    case ZYDIS_MNEMONIC_LFENCE: case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_SFENCE: case ZYDIS_MNEMONIC_CLFLUSH: case ZYDIS_MNEMONIC_CLFLUSHOPT:
    case ZYDIS_MNEMONIC_CLWB: case ZYDIS_MNEMONIC_CLDEMOTE: case ZYDIS_MNEMONIC_FWAIT:
      return Op::kNop;
    case ZYDIS_MNEMONIC_CPUID: case ZYDIS_MNEMONIC_RDPID: case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED: case ZYDIS_MNEMONIC_XGETBV: case ZYDIS_MNEMONIC_XTEST:
    case ZYDIS_MNEMONIC_RDPKRU: case ZYDIS_MNEMONIC_RDFSBASE: case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_LSL: case ZYDIS_MNEMONIC_EMMS: case ZYDIS_MNEMONIC_RDSSPD:
    case ZYDIS_MNEMONIC_RDSSPQ:
      return Op::kOpaque;
    case ZYDIS_MNEMONIC_VZEROUPPER: case ZYDIS_MNEMONIC_VZEROALL: case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR: case ZYDIS_MNEMONIC_STMXCSR: case ZYDIS_MNEMONIC_VSTMXCSR:
      return Op::kVector;
    default: return Op::kUndecoded;
  }
  // clang-format on
}

Arithmetic arithmetic_of(const ZydisDecodedInstruction& decoded) {
  // clang-format off
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_DIVSS: case ZYDIS_MNEMONIC_DIVSD: case ZYDIS_MNEMONIC_DIVPS:
    case ZYDIS_MNEMONIC_DIVPD: case ZYDIS_MNEMONIC_VDIVSS: case ZYDIS_MNEMONIC_VDIVSD:
    case ZYDIS_MNEMONIC_VDIVPS: case ZYDIS_MNEMONIC_VDIVPD: case ZYDIS_MNEMONIC_SQRTSS:
    case ZYDIS_MNEMONIC_SQRTSD: case ZYDIS_MNEMONIC_SQRTPS: case ZYDIS_MNEMONIC_SQRTPD:
    case ZYDIS_MNEMONIC_VSQRTSS: case ZYDIS_MNEMONIC_VSQRTSD: case ZYDIS_MNEMONIC_VSQRTPS:
    case ZYDIS_MNEMONIC_VSQRTPD:
      return Arithmetic::kDivision;
    default: break;
  }
  if (decoded.meta.category == ZYDIS_CATEGORY_DATAXFER) {
    return Arithmetic::kNone;
  }
  // These are the classes that can raise a floating-point exception.
  switch (decoded.meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_SSE2: case ZYDIS_EXCEPTION_CLASS_SSE3: case ZYDIS_EXCEPTION_CLASS_AVX2:
    case ZYDIS_EXCEPTION_CLASS_AVX3: case ZYDIS_EXCEPTION_CLASS_E2: case ZYDIS_EXCEPTION_CLASS_E3:
      return Arithmetic::kFloat;
    default: return Arithmetic::kSimple;
  }
  // clang-format on
}

// Zydis 4 and 5 have different names for these.
constexpr ZydisRoundingMode kNoRounding{};
constexpr ZydisBroadcastMode kNoBroadcast{};

class Translator {
 public:
  Translator(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand* operands,
             WideInstruction& out)
      : decoded_(decoded), operands_(operands, decoded.operand_count), out_(out) {}

  void translate() {
    out_ = {};
    out_.length = decoded_.length;
    out_.mnemonic = static_cast<std::uint16_t>(decoded_.mnemonic);
    out_.is_locked = (decoded_.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0;
    // Zydis's lists of flags have gaps, and no instruction that needs this sets only some.
    const ZydisAccessedFlags* flags = decoded_.cpu_flags;
    if (flags != nullptr &&
        (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) != 0) {
      out_.effects.flags = kStatusFlags;
    }
    for (const ZydisDecodedOperand& operand : operands_) {
      note(operand);
    }
    out_.effects.float_exceptions = uses_vectors_;
    out_.op = choose_op();
    if (out_.op == Op::kVector) {
      out_.arithmetic = arithmetic_of(decoded_);
      assign_vector_operands();
      assign_mask();
    } else {
      assign_plain_operands();
    }
  }

 private:
  Op choose_op() {
    const Op named = op_of(decoded_.mnemonic);
    if (has_unexplained_prefix(decoded_) ||
        (named == Op::kUndecoded && !lists_every_effect(decoded_))) {
      return Op::kUnsupported;
    }
    if (named == Op::kNop || named == Op::kSystemCall) {
      return named;
    }
    // The only MOV left to Zydis that can be followed is the one with a 64-bit address.
    if (!can_follow_ || (named == Op::kMov && (decoded_.opcode & 0xfc) != 0xa0)) {
      return Op::kUnsupported;
    }
    if (named != Op::kUndecoded) {
      out_.effects.x87 = decoded_.mnemonic == ZYDIS_MNEMONIC_EMMS;
      return named;
    }
    if (decoded_.meta.category == ZYDIS_CATEGORY_X87_ALU ||
        decoded_.meta.category == ZYDIS_CATEGORY_FCMOV ||
        decoded_.mnemonic == ZYDIS_MNEMONIC_FISTTP) {
      out_.effects.x87 = true;
      return Op::kX87;
    }
    // MMX, a rounding mode of the instruction's own, and masks that pack elements are not followed.
    if (out_.effects.x87 || decoded_.avx.rounding.mode != kNoRounding ||
        decoded_.meta.category == ZYDIS_CATEGORY_EXPAND ||
        decoded_.meta.category == ZYDIS_CATEGORY_COMPRESS) {
      return Op::kOpaque;
    }
    return uses_vectors_ ? Op::kVector : Op::kUnsupported;
  }

  void note(const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      note_memory(operand);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      out_.immediate = operand.imm.value.s;
      out_.has_immediate = true;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      const OperandSlot place = place_of(operand);
      uses_vectors_ |= is_vector(place) || is_mask(place);
      out_.effects.x87 |= is_mmx(operand.reg.value);
      if (is_written(operand)) {
        note_written(place);
      }
    }
  }

  void note_written(OperandSlot place) {
    Effects& effects = out_.effects;
    if (is_vector(place)) {
      effects.vectors |= 1U << (place - kFirstVector);
    } else if (is_mask(place)) {
      effects.masks |= static_cast<std::uint8_t>(1U << (place - kFirstMask));
    } else if (place < kNowhere) {
      effects.registers |= static_cast<std::uint16_t>(1U << place);
    } else if (place >= kFirstHighByte && place < kFirstVector) {
      effects.registers |= static_cast<std::uint16_t>(1U << (place - kFirstHighByte));
    }
  }

  void note_memory(const ZydisDecodedOperand& operand) {
    can_follow_ &= !out_.has_memory && operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                   operand.size >= 8 && operand.size <= 8 * kWidestOperandBytes;
    out_.has_memory = true;
    out_.memory = {
        .displacement = operand.mem.disp.value,
        .base = place_of(operand.mem.base),
        .index = place_of(operand.mem.index),
        .scale = std::max<std::uint8_t>(operand.mem.scale, 1),
        .segment = operand.mem.segment == ZYDIS_REGISTER_FS   ? SegmentRegister::kFs
                   : operand.mem.segment == ZYDIS_REGISTER_GS ? SegmentRegister::kGs
                                                              : SegmentRegister::kFlat,
        .is_32_bit = decoded_.address_width == 32,
    };
    out_.memory_size = size_of(operand);
    out_.effects.reads_memory = is_read(operand);
    out_.effects.writes_memory = is_written(operand);
  }

  void assign_plain_operands() {
    OperandSlot* const places[] = {&out_.target, &out_.source, &out_.third};
    for (unsigned i = 0; i < std::min<unsigned>(decoded_.operand_count_visible, 3); ++i) {
      *places[i] = place_of(operands_[i]);
    }
    if (decoded_.operand_count_visible > 0) {
      out_.size = size_of(operands_[0]);
      out_.source_size = size_of(operands_[decoded_.operand_count_visible > 1 ? 1 : 0]);
    }
    if (out_.op == Op::kX87) {  // The ST(i) that it names, and where arithmetic leaves its result.
      out_.source = out_.has_memory ? kMemory : decoded_.raw.modrm.rm;
      out_.target = out_.has_memory || decoded_.opcode == 0xd8 ? 0 : out_.source;
    }
    if (decoded_.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED) {
      out_.mask = place_of(decoded_.avx.mask.reg);
    }
  }

  void assign_vector_operands() {
    out_.is_sse = decoded_.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    out_.vector_size = 16;
    out_.size = decoded_.operand_width / 8;
    out_.condition = decoded_.opcode & 0xf;
    OperandSlot inputs[4] = {};
    unsigned count = 0;
    for (const ZydisDecodedOperand& operand : operands_.first(decoded_.operand_count_visible)) {
      const OperandSlot place = place_of(operand);
      if (place == kImmediate || operand.encoding == ZYDIS_OPERAND_ENCODING_MASK) {
        continue;
      }
      out_.vector_size = std::max(out_.vector_size, size_of(operand));
      if (&operand == operands_.data() && is_written(operand)) {
        assign_target(operand);
      } else if (count < std::size(inputs)) {
        inputs[count++] = place;
        out_.source_size =
            place < kNowhere || place == kMemory ? size_of(operand) : out_.source_size;
      }
    }
    if (count <= 1) {
      out_.first = out_.is_sse && out_.reads_target ? out_.target : kNowhere;
      out_.second = count == 1 ? inputs[0] : out_.first;
    } else {
      out_.first = inputs[0];
      out_.second = inputs[1];
      out_.third = count > 2 ? inputs[2] : kNowhere;
    }
    if (decoded_.mnemonic == ZYDIS_MNEMONIC_PBLENDVB ||
        decoded_.mnemonic == ZYDIS_MNEMONIC_BLENDVPS ||
        decoded_.mnemonic == ZYDIS_MNEMONIC_BLENDVPD) {
      out_.third = kFirstVector;
    }
    out_.broadcasts =
        decoded_.avx.broadcast.mode != kNoBroadcast && decoded_.avx.broadcast.is_static == 0;
    if (out_.broadcasts || is_vector(out_.memory.index)) {
      out_.vector_size = static_cast<std::uint8_t>(decoded_.avx.vector_length / 8);
    }
  }

  void assign_target(const ZydisDecodedOperand& operand) {
    out_.target = place_of(operand);
    out_.size = size_of(operand);
    out_.masked_size = static_cast<std::uint8_t>(operand.size / 8);
    out_.element_size = static_cast<std::uint8_t>(operand.element_size / 8);
    out_.reads_target =
        is_vector(out_.target) && (is_read(operand) || (out_.is_sse && operand.size < 128));
  }

  void assign_mask() {
    if (is_mask(out_.target) && decoded_.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
      const bool has_mask = operands_[1].encoding == ZYDIS_OPERAND_ENCODING_MASK;
      const ZydisDecodedOperand& compared = operands_[has_mask ? 2 : 1];
      out_.element_size = static_cast<std::uint8_t>(compared.element_size / 8);
      out_.masked_size = out_.vector_size;
    } else if (is_mask(out_.target)) {
      out_.element_size = 0;
    }
    const ZydisExceptionClass kind = decoded_.meta.exception_class;
    const bool is_scalar = kind == ZYDIS_EXCEPTION_CLASS_E3 || kind == ZYDIS_EXCEPTION_CLASS_E10 ||
                           decoded_.mnemonic == ZYDIS_MNEMONIC_VMOVSS ||
                           decoded_.mnemonic == ZYDIS_MNEMONIC_VMOVSD;
    if (is_scalar) {
      out_.masked_size = out_.element_size;
    }
    if (decoded_.avx.mask.mode <= ZYDIS_MASK_MODE_DISABLED) {
      return;
    }
    out_.mask = place_of(decoded_.avx.mask.reg);
    out_.zeroes_masked = decoded_.raw.evex.z != 0;
    out_.reads_target |= is_vector(out_.target) && !out_.zeroes_masked;
    out_.masks_source = !out_.broadcasts && decoded_.avx.broadcast.is_static == 0 &&
                        kind != ZYDIS_EXCEPTION_CLASS_E4NF && kind != ZYDIS_EXCEPTION_CLASS_E5NF &&
                        kind != ZYDIS_EXCEPTION_CLASS_E6NF;
    // Where elements change size, Zydis does not say how many of them the mask governs.
    const bool changes_size = decoded_.meta.category == ZYDIS_CATEGORY_CONVERT ||
                              (decoded_.meta.category == ZYDIS_CATEGORY_DATAXFER &&
                               operands_[2].element_size > operands_[0].element_size);
    if (changes_size || out_.element_size == 0 || out_.masked_size < out_.element_size) {
      out_.op = Op::kOpaque;
    }
  }

  const ZydisDecodedInstruction& decoded_;
  std::span<const ZydisDecodedOperand> operands_;
  WideInstruction& out_;
  bool can_follow_ = true;
  bool uses_vectors_ = false;
};

}  // namespace

// Its structures and the numbers of its mnemonics change between minor versions.
bool is_usable(const ZydisFunctions& zydis) {
  return zydis.get_version != nullptr && zydis.decoder_init != nullptr &&
         zydis.decode_full != nullptr &&
         reinterpret_cast<decltype(&ZydisGetVersion)>(zydis.get_version)() >> 32 ==
             ZYDIS_VERSION >> 32;
}

bool CachingDecoder::run_zydis(const ZydisFunctions& zydis, const CodeBytes& code) {
  if (!is_usable(zydis)) {
    return false;
  }
  ZydisDecoder decoder;
  return ZYAN_SUCCESS(reinterpret_cast<decltype(&ZydisDecoderInit)>(zydis.decoder_init)(
             &decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) &&
         ZYAN_SUCCESS(reinterpret_cast<decltype(&ZydisDecoderDecodeFull)>(zydis.decode_full)(
             &decoder, code.bytes, code.available, &decoded_, operands_)) &&
         !freestanding::is_apx(decoded_);
}

const WideInstruction* CachingDecoder::decode(const ZydisFunctions& zydis, std::uint64_t ip,
                                              const CodeBytes& code) {
  Entry& entry = entries_[slot_of(ip, kEntries)];
  std::uint64_t bytes[2];
  std::memcpy(bytes, code.bytes, sizeof bytes);
  const unsigned length = entry.instruction.length;
  const bool is_same = ((bytes[0] ^ entry.bytes[0]) & low_bits(8 * length)) == 0 &&
                       (length <= 8 || truncate(bytes[1] ^ entry.bytes[1], length - 8) == 0);
  if (length == 0 || length > code.available || !is_same) {
    if (!run_zydis(zydis, code)) {
      return nullptr;
    }
    std::memcpy(entry.bytes, bytes, sizeof bytes);
    Translator(decoded_, operands_, entry.instruction).translate();
  }
  return &entry.instruction;
}

}  // namespace memprof::runahead
