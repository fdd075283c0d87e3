#pragma once

#include <algorithm>
#include <span>

#include <Zydis/DecoderTypes.h>

// The interpreter steps over an instruction that it has not been taught by forgetting the operands
// that Zydis lists as written. That list can be short: VP2INTERSECT writes a pair of masks, and
// Zydis names one. So it is trusted only for the finished instruction sets below, in which the
// differential test has compared it with a processor. Anything else ends the burst.
namespace memprof::runahead {

#define MEMPROF_EVERY_WIDTH(name)  \
  case ZYDIS_ISA_SET_##name##_128: \
  case ZYDIS_ISA_SET_##name##_256: \
  case ZYDIS_ISA_SET_##name##_512

// clang-format off
inline bool is_vouched_for(ZydisISASet part_of_avx512) {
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

inline bool lists_every_effect(const ZydisDecodedInstruction& decoded) {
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
inline bool has_unexplained_prefix(const ZydisDecodedInstruction& decoded) {
  return std::ranges::any_of(
      std::span(decoded.raw.prefixes, decoded.raw.prefix_count), [&](const auto& prefix) {
        const bool sets_width = decoded.operand_width == 16 && decoded.operand_count_visible > 0;
        return prefix.type != ZYDIS_PREFIX_TYPE_MANDATORY &&
               (prefix.value == 0xf2 || prefix.value == 0xf3 ||
                (prefix.value == 0x66 && !sets_width));
      });
}

}  // namespace memprof::runahead
