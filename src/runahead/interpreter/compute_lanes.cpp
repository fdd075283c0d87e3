#include <emmintrin.h>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/vector_step.h"

// Instructions that do the same to each 16-byte lane are run by the processor, in their SSE form.
// That is exact to the last bit of a NaN, and needs no executable memory.
namespace memprof::runahead {
// NOLINTBEGIN(bugprone-branch-clone): the check cannot tell one asm statement from another.
namespace {

using Lane = __m128i;

#define MEMPROF_RUN(name)                           \
  asm volatile(#name " %1, %0" : "+x"(a) : "x"(b)); \
  return true
#define MEMPROF_NATIVE(name) MEMPROF_SSE_AVX(name) : MEMPROF_RUN(name)
#define MEMPROF_NATIVE_FLOATS(name) \
  MEMPROF_NATIVE(name##PS);         \
  MEMPROF_NATIVE(name##PD);         \
  MEMPROF_NATIVE(name##SS);         \
  MEMPROF_NATIVE(name##SD)
#define MEMPROF_NATIVE_LOGIC(name) \
  MEMPROF_SSE_AVX(name##PS)        \
      : MEMPROF_SSE_AVX(name##PD)  \
      : MEMPROF_ONLY(VP##name##D) : MEMPROF_ONLY(VP##name##Q) : MEMPROF_NATIVE(P##name)

// clang-format off
bool run_sse2(unsigned mnemonic, Lane& a, Lane b) {
  switch (mnemonic) {
    MEMPROF_NATIVE_LOGIC(AND); MEMPROF_NATIVE_LOGIC(ANDN);
    MEMPROF_NATIVE_LOGIC(OR); MEMPROF_NATIVE_LOGIC(XOR);
    MEMPROF_NATIVE(PADDB); MEMPROF_NATIVE(PADDW); MEMPROF_NATIVE(PADDD); MEMPROF_NATIVE(PADDQ);
    MEMPROF_NATIVE(PSUBB); MEMPROF_NATIVE(PSUBW); MEMPROF_NATIVE(PSUBD); MEMPROF_NATIVE(PSUBQ);
    MEMPROF_NATIVE(PADDSB); MEMPROF_NATIVE(PADDSW); MEMPROF_NATIVE(PADDUSB); MEMPROF_NATIVE(PADDUSW);
    MEMPROF_NATIVE(PSUBSB); MEMPROF_NATIVE(PSUBSW); MEMPROF_NATIVE(PSUBUSB); MEMPROF_NATIVE(PSUBUSW);
    MEMPROF_NATIVE(PMULLW); MEMPROF_NATIVE(PMULHW); MEMPROF_NATIVE(PMULHUW); MEMPROF_NATIVE(PMULUDQ);
    MEMPROF_NATIVE(PMADDWD); MEMPROF_NATIVE(PSADBW); MEMPROF_NATIVE(PAVGB); MEMPROF_NATIVE(PAVGW);
    MEMPROF_NATIVE(PMINUB); MEMPROF_NATIVE(PMAXUB); MEMPROF_NATIVE(PMINSW); MEMPROF_NATIVE(PMAXSW);
    MEMPROF_NATIVE(PCMPEQB); MEMPROF_NATIVE(PCMPEQW); MEMPROF_NATIVE(PCMPEQD);
    MEMPROF_NATIVE(PCMPGTB); MEMPROF_NATIVE(PCMPGTW); MEMPROF_NATIVE(PCMPGTD);
    MEMPROF_NATIVE(PUNPCKLBW); MEMPROF_NATIVE(PUNPCKLWD); MEMPROF_NATIVE(PUNPCKLDQ);
    MEMPROF_NATIVE(PUNPCKHBW); MEMPROF_NATIVE(PUNPCKHWD); MEMPROF_NATIVE(PUNPCKHDQ);
    MEMPROF_NATIVE(PUNPCKLQDQ); MEMPROF_NATIVE(PUNPCKHQDQ);
    MEMPROF_NATIVE(PACKSSWB); MEMPROF_NATIVE(PACKSSDW); MEMPROF_NATIVE(PACKUSWB);
    MEMPROF_NATIVE(UNPCKLPS); MEMPROF_NATIVE(UNPCKHPS); MEMPROF_NATIVE(UNPCKLPD); MEMPROF_NATIVE(UNPCKHPD);
    MEMPROF_NATIVE(MOVHLPS); MEMPROF_NATIVE(MOVLHPS);
    MEMPROF_NATIVE_FLOATS(ADD); MEMPROF_NATIVE_FLOATS(SUB); MEMPROF_NATIVE_FLOATS(MUL);
    MEMPROF_NATIVE_FLOATS(DIV); MEMPROF_NATIVE_FLOATS(MIN); MEMPROF_NATIVE_FLOATS(MAX);
    MEMPROF_NATIVE_FLOATS(SQRT);
    MEMPROF_NATIVE(RCPPS); MEMPROF_NATIVE(RCPSS); MEMPROF_NATIVE(RSQRTPS); MEMPROF_NATIVE(RSQRTSS);
    MEMPROF_NATIVE(CVTDQ2PS); MEMPROF_NATIVE(CVTPS2DQ); MEMPROF_NATIVE(CVTTPS2DQ);
    MEMPROF_NATIVE(CVTSS2SD); MEMPROF_NATIVE(CVTSD2SS);
    default: return false;
  }
}

bool run_sse4(unsigned mnemonic, Lane& a, Lane b) {
  switch (mnemonic) {
    MEMPROF_NATIVE(PSHUFB); MEMPROF_NATIVE(PMULLD); MEMPROF_NATIVE(PMULDQ);
    MEMPROF_NATIVE(PMADDUBSW); MEMPROF_NATIVE(PMULHRSW); MEMPROF_NATIVE(PACKUSDW);
    MEMPROF_NATIVE(PMINSB); MEMPROF_NATIVE(PMINUW); MEMPROF_NATIVE(PMINSD); MEMPROF_NATIVE(PMINUD);
    MEMPROF_NATIVE(PMAXSB); MEMPROF_NATIVE(PMAXUW); MEMPROF_NATIVE(PMAXSD); MEMPROF_NATIVE(PMAXUD);
    MEMPROF_NATIVE(PCMPEQQ); MEMPROF_NATIVE(PCMPGTQ); MEMPROF_NATIVE(PHMINPOSUW);
    MEMPROF_NATIVE(PABSB); MEMPROF_NATIVE(PABSW); MEMPROF_NATIVE(PABSD);
    MEMPROF_NATIVE(PSIGNB); MEMPROF_NATIVE(PSIGNW); MEMPROF_NATIVE(PSIGND);
    MEMPROF_NATIVE(PHADDW); MEMPROF_NATIVE(PHADDD); MEMPROF_NATIVE(PHSUBW); MEMPROF_NATIVE(PHSUBD);
    MEMPROF_NATIVE(HADDPS); MEMPROF_NATIVE(HADDPD); MEMPROF_NATIVE(HSUBPS); MEMPROF_NATIVE(HSUBPD);
    MEMPROF_NATIVE(ADDSUBPS); MEMPROF_NATIVE(ADDSUBPD);
    MEMPROF_NATIVE(MOVSHDUP); MEMPROF_NATIVE(MOVSLDUP); MEMPROF_NATIVE(MOVDDUP);
    default: return false;
  }
}

// Hash tables use these, as Go's does.
bool run_aes(unsigned mnemonic, Lane& a, Lane b) {
  switch (mnemonic) {
    MEMPROF_NATIVE(AESENC); MEMPROF_NATIVE(AESENCLAST);
    MEMPROF_NATIVE(AESDEC); MEMPROF_NATIVE(AESDECLAST);
    default: return false;
  }
}

#define MEMPROF_FUSED(name) MEMPROF_ONLY(name):                    \
  asm volatile(#name " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b)); \
  return true
#define MEMPROF_FUSED_TYPES(name) \
  MEMPROF_FUSED(name##PS); MEMPROF_FUSED(name##PD); MEMPROF_FUSED(name##SS); MEMPROF_FUSED(name##SD)
#define MEMPROF_FUSED_ORDERS(name) \
  MEMPROF_FUSED_TYPES(name##132); MEMPROF_FUSED_TYPES(name##213); MEMPROF_FUSED_TYPES(name##231)

bool run_fused(unsigned mnemonic, Lane& sum, Lane a, Lane b) {
  switch (mnemonic) {
    MEMPROF_FUSED_ORDERS(VFMADD); MEMPROF_FUSED_ORDERS(VFMSUB);
    MEMPROF_FUSED_ORDERS(VFNMADD); MEMPROF_FUSED_ORDERS(VFNMSUB);
    default: return false;
  }
}

// These take half a lane to a whole one, or the reverse.
bool run_widening(unsigned mnemonic, Lane& a, Lane b) {
  switch (mnemonic) {
    MEMPROF_NATIVE(CVTDQ2PD); MEMPROF_NATIVE(CVTPS2PD);
    default: return false;
  }
}

bool run_narrowing(unsigned mnemonic, Lane& a, Lane b) {
  switch (mnemonic) {
    MEMPROF_NATIVE(CVTPD2PS); MEMPROF_NATIVE(CVTPD2DQ); MEMPROF_NATIVE(CVTTPD2DQ);
    default: return false;
  }
}

#define MEMPROF_ROUND_WITH(name, mode) \
  case mode: asm volatile(#name " $" #mode ", %1, %0" : "+x"(a) : "x"(b)); return true
#define MEMPROF_ROUND_TYPE(type) MEMPROF_SSE_AVX(ROUND##type): MEMPROF_ONLY(VRNDSCALE##type): \
  switch (mode) {                                                                              \
    MEMPROF_ROUND_WITH(ROUND##type, 8); MEMPROF_ROUND_WITH(ROUND##type, 9);                    \
    MEMPROF_ROUND_WITH(ROUND##type, 10); MEMPROF_ROUND_WITH(ROUND##type, 11);                  \
    MEMPROF_ROUND_WITH(ROUND##type, 12);                                                       \
    default: return false;                                                                     \
  }

bool run_rounding(unsigned mnemonic, unsigned immediate, Lane& a, Lane b) {
  const unsigned mode = immediate > 15 ? 0 : bit(immediate, 2) ? 12 : immediate | 8;
  switch (mnemonic) {
    MEMPROF_ROUND_TYPE(PS) MEMPROF_ROUND_TYPE(PD) MEMPROF_ROUND_TYPE(SS) MEMPROF_ROUND_TYPE(SD)
    default: return false;
  }
}
// clang-format on

Lane lane_at(const Vector& vector, unsigned offset) {
  Lane lane;
  std::memcpy(&lane, vector.bytes + offset, sizeof lane);
  return lane;
}

bool compute_lane(VectorStep& step, unsigned offset) {
  const unsigned mnemonic = step.in.mnemonic;
  Lane a = lane_at(step.first, offset);
  const Lane b = lane_at(step.second, offset);
  Lane sum = lane_at(step.old_target, offset);
  if (run_sse2(mnemonic, a, b) ||
      (step.cpu.has_sse42 &&
       (run_sse4(mnemonic, a, b) || run_rounding(mnemonic, step.immediate(), a, b))) ||
      (step.cpu.has_aes && run_aes(mnemonic, a, b)) ||
      run_widening(mnemonic, a, lane_at(step.second, offset / 2))) {
    std::memcpy(step.result.bytes + offset, &a, kLaneBytes);
  } else if (step.cpu.has_fma && run_fused(mnemonic, sum, a, b)) {
    std::memcpy(step.result.bytes + offset, &sum, kLaneBytes);
  } else if (run_narrowing(mnemonic, a, b)) {
    std::memcpy(step.result.bytes + offset / 2, &a, kLaneBytes / 2);
  } else {
    return false;
  }
  return true;
}

// The flags of UCOMISS or UCOMISD.
std::uint32_t compare_floats(std::uint64_t a, std::uint64_t b, unsigned size) {
  const Lane x = _mm_cvtsi64_si128(static_cast<long long>(a));
  const Lane y = _mm_cvtsi64_si128(static_cast<long long>(b));
  bool zero = false;
  bool parity = false;
  bool carry = false;
  if (size == 4) {
    asm volatile("ucomiss %4, %3"
                 : "=@ccz"(zero), "=@ccp"(parity), "=@ccc"(carry)
                 : "x"(x), "x"(y));
  } else {
    asm volatile("ucomisd %4, %3"
                 : "=@ccz"(zero), "=@ccp"(parity), "=@ccc"(carry)
                 : "x"(x), "x"(y));
  }
  return flag_if(zero, kZero) | flag_if(parity, kParity) | flag_if(carry, kCarry);
}

bool compare_to_flags(VectorStep& step, unsigned size) {
  step.flags = compare_floats(step.first.get(0, size), step.second.get(0, size), size);
  return true;
}

bool compare_by_predicate(VectorStep& step, unsigned size, unsigned count) {
  // For each predicate, whether it holds for: 1 greater, 2 less, 4 equal, 8 unordered.
  static constexpr std::uint8_t kHolds[] = {4, 2, 6, 8, 11, 13, 9, 7, 12, 10, 14, 0, 3, 5, 1, 15};
  const unsigned holds = kHolds[step.immediate() & (step.in.is_sse ? 7 : 15)];
  step.result = step.first;
  for (unsigned i = 0; i < count; ++i) {
    const std::uint32_t flags =
        compare_floats(step.first.get(i, size), step.second.get(i, size), size);
    const unsigned outcome = flag_if((flags & kCarry) != 0, 1) | flag_if((flags & kZero) != 0, 2);
    step.result.set(i, size, bit(holds, outcome) ? ~std::uint64_t{0} : 0);
  }
  return true;
}

bool convert_from_integer(VectorStep& step, bool to_double, bool is_signed) {
  const std::int64_t value = step.second.get_signed(0, is_signed ? step.in.source_size : 8);
  Lane lane = lane_at(step.first, 0);
  if (to_double) {
    asm volatile("cvtsi2sdq %1, %0" : "+x"(lane) : "r"(value));
  } else {
    asm volatile("cvtsi2ssq %1, %0" : "+x"(lane) : "r"(value));
  }
  std::memcpy(step.result.bytes, &lane, sizeof lane);
  return is_signed || value >= 0;
}

bool convert_to_integer(VectorStep& step, bool from_double, bool truncates, bool is_signed) {
  const Lane lane = lane_at(step.second, 0);
  std::int64_t value = 0;
  if (from_double && truncates) {
    asm volatile("cvttsd2si %1, %0" : "=r"(value) : "x"(lane));
  } else if (from_double) {
    asm volatile("cvtsd2si %1, %0" : "=r"(value) : "x"(lane));
  } else if (truncates) {
    asm volatile("cvttss2si %1, %0" : "=r"(value) : "x"(lane));
  } else {
    asm volatile("cvtss2si %1, %0" : "=r"(value) : "x"(lane));
  }
  const auto bits = static_cast<std::uint64_t>(value);
  const unsigned size = step.in.size;
  const bool fits =
      is_signed ? sign_extend(bits, size) == value : value >= 0 && truncate(bits, size) == bits;
  step.result.set(0, size, fits ? bits : std::uint64_t{1} << (8 * size - 1));
  return fits || is_signed;
}

}  // namespace
// NOLINTEND(bugprone-branch-clone)

bool compute_lanes(VectorStep& step) {
  // clang-format off
  switch (step.in.mnemonic) {
    MEMPROF_SSE_AVX(COMISS): MEMPROF_SSE_AVX(UCOMISS): return compare_to_flags(step, 4);
    MEMPROF_SSE_AVX(COMISD): MEMPROF_SSE_AVX(UCOMISD): return compare_to_flags(step, 8);
    MEMPROF_SSE_AVX(CMPSS): return compare_by_predicate(step, 4, 1);
    MEMPROF_SSE_AVX(CMPSD): return compare_by_predicate(step, 8, 1);
    MEMPROF_SSE_AVX(CMPPS): return compare_by_predicate(step, 4, step.count(4));
    MEMPROF_SSE_AVX(CMPPD): return compare_by_predicate(step, 8, step.count(8));
    MEMPROF_SSE_AVX(CVTSI2SS): return convert_from_integer(step, false, true);
    MEMPROF_SSE_AVX(CVTSI2SD): return convert_from_integer(step, true, true);
    MEMPROF_ONLY(VCVTUSI2SS): return convert_from_integer(step, false, false);
    MEMPROF_ONLY(VCVTUSI2SD): return convert_from_integer(step, true, false);
    MEMPROF_SSE_AVX(CVTSS2SI): return convert_to_integer(step, false, false, true);
    MEMPROF_SSE_AVX(CVTSD2SI): return convert_to_integer(step, true, false, true);
    MEMPROF_SSE_AVX(CVTTSS2SI): return convert_to_integer(step, false, true, true);
    MEMPROF_SSE_AVX(CVTTSD2SI): return convert_to_integer(step, true, true, true);
    MEMPROF_ONLY(VCVTTSS2USI): return convert_to_integer(step, false, true, false);
    MEMPROF_ONLY(VCVTTSD2USI): return convert_to_integer(step, true, true, false);
    default: break;
  }
  // clang-format on
  for (unsigned offset = 0; offset < step.in.vector_size; offset += kLaneBytes) {
    if (!compute_lane(step, offset)) {
      return false;
    }
  }
  return true;
}

}  // namespace memprof::runahead
