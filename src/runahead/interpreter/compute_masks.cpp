#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/vector_step.h"

// AVX-512's mask registers, and the moves between a bit for each element and a vector.
namespace memprof::runahead {
namespace {

bool set_mask(VectorStep& step, unsigned size, std::uint64_t value) {
  step.result.set(0, size, value);
  return true;
}

bool test_masks(VectorStep& step, unsigned size, std::uint64_t for_zero, std::uint64_t for_carry) {
  step.flags = flag_if(truncate(for_zero, size) == 0, kZero) |
               flag_if(truncate(for_carry, size) == 0, kCarry);
  return true;
}

bool gather_signs(VectorStep& step, unsigned size) {
  return set_mask(step, 8, sign_bits(step.second, size, step.count(size)));
}

bool spread_bits(VectorStep& step, unsigned size) {
  for (unsigned i = 0; i < step.count(size); ++i) {
    step.result.set(i, size, bit(step.second.get(0, 8), i) ? ~std::uint64_t{0} : 0);
  }
  return true;
}

}  // namespace

std::uint64_t sign_bits(const Vector& vector, unsigned element_size, unsigned count) {
  std::uint64_t bits = 0;
  for (unsigned i = 0; i < count; ++i) {
    bits |= std::uint64_t{vector.bytes[(i + 1) * element_size - 1]} >> 7 << i;
  }
  return bits;
}

bool compute_masks(VectorStep& step) {
  const std::uint64_t a = step.first.get(0, 8);
  const std::uint64_t b = step.second.get(0, 8);
  const unsigned count = step.immediate();
  // clang-format off
#define MEMPROF_MASKS(type, size)                                                               \
    MEMPROF_ONLY(KMOV##type): return set_mask(step, size, b);                                     \
    MEMPROF_ONLY(KNOT##type): return set_mask(step, size, ~b);                                    \
    MEMPROF_ONLY(KAND##type): return set_mask(step, size, a & b);                                 \
    MEMPROF_ONLY(KANDN##type): return set_mask(step, size, ~a & b);                               \
    MEMPROF_ONLY(KOR##type): return set_mask(step, size, a | b);                                  \
    MEMPROF_ONLY(KXOR##type): return set_mask(step, size, a ^ b);                                 \
    MEMPROF_ONLY(KXNOR##type): return set_mask(step, size, ~(a ^ b));                             \
    MEMPROF_ONLY(KADD##type): return set_mask(step, size, a + b);                                 \
    MEMPROF_ONLY(KSHIFTL##type): return set_mask(step, size, count < 64 ? b << count : 0);        \
    MEMPROF_ONLY(KSHIFTR##type):                                                                  \
      return set_mask(step, size, count < 64 ? truncate(b, size) >> count : 0);                   \
    MEMPROF_ONLY(KORTEST##type): return test_masks(step, size, a | b, ~(a | b));                  \
    MEMPROF_ONLY(KTEST##type): return test_masks(step, size, a & b, ~a & b);                      \
    MEMPROF_ONLY(VPMOVM2##type): return spread_bits(step, size)
  switch (step.in.mnemonic) {
    MEMPROF_MASKS(B, 1); MEMPROF_MASKS(W, 2); MEMPROF_MASKS(D, 4); MEMPROF_MASKS(Q, 8);
    MEMPROF_ONLY(KUNPCKBW): return set_mask(step, 2, a << 8 | truncate(b, 1));
    MEMPROF_ONLY(KUNPCKWD): return set_mask(step, 4, a << 16 | truncate(b, 2));
    MEMPROF_ONLY(KUNPCKDQ): return set_mask(step, 8, a << 32 | truncate(b, 4));
    MEMPROF_SSE_AVX(PMOVMSKB): return gather_signs(step, 1);
    MEMPROF_SSE_AVX(MOVMSKPS): return gather_signs(step, 4);
    MEMPROF_SSE_AVX(MOVMSKPD): return gather_signs(step, 8);
    MEMPROF_ONLY(VPMOVB2M): MEMPROF_ONLY(VPMOVW2M): MEMPROF_ONLY(VPMOVD2M): MEMPROF_ONLY(VPMOVQ2M):
      step.result = step.second;
      return true;
    default: return false;
  }
  // clang-format on
}

}  // namespace memprof::runahead
