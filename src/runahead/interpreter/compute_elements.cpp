#include <algorithm>

#include "runahead/interpreter/flags.h"
#include "runahead/interpreter/vector_step.h"

// Integer vector instructions that have no SSE form, or that take an immediate.
namespace memprof::runahead {
namespace {

enum class Shift : std::uint8_t { kLeft, kRight, kRightSigned, kRotateLeft, kRotateRight };

std::uint64_t shifted(Shift how, std::uint64_t value, std::uint64_t count, unsigned size) {
  const unsigned width = 8 * size;
  switch (how) {
    case Shift::kLeft:
      return count < width ? value << count : 0;
    case Shift::kRight:
      return count < width ? value >> count : 0;
    case Shift::kRightSigned:
      return static_cast<std::uint64_t>(sign_extend(value, size) >>
                                        std::min<std::uint64_t>(count, 63));
    case Shift::kRotateLeft:
      return (value << (count % width)) | (value >> (-count % width));
    case Shift::kRotateRight:
      return (value >> (count % width)) | (value << (-count % width));
  }
  return 0;
}

bool shift_elements(VectorStep& step, Shift how, unsigned size, bool counts_differ) {
  const bool is_fixed = step.in.has_immediate;
  for (unsigned i = 0; i < step.count(size); ++i) {
    const std::uint64_t count = is_fixed        ? step.immediate()
                                : counts_differ ? step.second.get(i, size)
                                                : step.second.get(0, 8);
    step.result.set(i, size,
                    shifted(how, (is_fixed ? step.second : step.first).get(i, size), count, size));
  }
  return true;
}

// Sets each element of the result to `combine(a, b)`, which are extended by their signs.
template <typename Combine>
bool for_each_pair(VectorStep& step, unsigned size, Combine combine) {
  for (unsigned i = 0; i < step.count(size); ++i) {
    step.result.set(i, size,
                    combine(static_cast<std::uint64_t>(step.first.get_signed(i, size)),
                            static_cast<std::uint64_t>(step.second.get_signed(i, size))));
  }
  return true;
}

constexpr std::uint64_t ones_if(bool condition) { return condition ? ~std::uint64_t{0} : 0; }

constexpr bool is_less(std::uint64_t a, std::uint64_t b, bool is_signed) {
  return is_signed ? static_cast<std::int64_t>(a) < static_cast<std::int64_t>(b) : a < b;
}

bool compare_integers(VectorStep& step, unsigned size, bool is_signed) {
  const unsigned predicate = step.immediate() & 3;  // Equal, less, either, neither.
  const bool is_negated = bit(step.immediate(), 2);
  return for_each_pair(step, size, [=](std::uint64_t a, std::uint64_t b) {
    const bool holds = (a == b && predicate % 2 == 0) ||
                       (is_less(a, b, is_signed) && (predicate == 1 || predicate == 2));
    return ones_if(holds != is_negated);
  });
}

bool test_elements(VectorStep& step, unsigned size, bool wants_zero) {
  return for_each_pair(step, size, [=](std::uint64_t a, std::uint64_t b) {
    return ones_if(((a & b) == 0) == wants_zero);
  });
}

bool choose_extreme(VectorStep& step, bool is_signed, bool wants_least) {
  return for_each_pair(step, 8, [=](std::uint64_t a, std::uint64_t b) {
    return is_less(a, b, is_signed) == wants_least ? a : b;
  });
}

bool ternary_logic(VectorStep& step) {
  for (unsigned i = 0; i < step.count(8); ++i) {
    std::uint64_t result = 0;
    for (unsigned row = 0; row < 8; ++row) {
      result |= ones_if(bit(step.immediate(), row)) &
                (step.old_target.get(i, 8) ^ ones_if(!bit(row, 2))) &
                (step.first.get(i, 8) ^ ones_if(!bit(row, 1))) &
                (step.second.get(i, 8) ^ ones_if(!bit(row, 0)));
    }
    step.result.set(i, 8, result);
  }
  return true;
}

bool test_whole(VectorStep& step, std::uint64_t tested_bits) {
  std::uint64_t both = 0;
  std::uint64_t only_second = 0;
  for (unsigned i = 0; i < step.count(8); ++i) {
    both |= step.second.get(i, 8) & step.first.get(i, 8);
    only_second |= step.second.get(i, 8) & ~step.first.get(i, 8);
  }
  step.flags =
      flag_if((both & tested_bits) == 0, kZero) | flag_if((only_second & tested_bits) == 0, kCarry);
  return true;
}

}  // namespace

bool compute_elements(VectorStep& step) {
  // clang-format off
#define MEMPROF_SHIFTS(type, size)                                                        \
    MEMPROF_SSE_AVX(PSLL##type): return shift_elements(step, Shift::kLeft, size, false);        \
    MEMPROF_SSE_AVX(PSRL##type): return shift_elements(step, Shift::kRight, size, false);       \
    MEMPROF_ONLY(VPSRA##type): return shift_elements(step, Shift::kRightSigned, size, false);   \
    MEMPROF_ONLY(VPSLLV##type): return shift_elements(step, Shift::kLeft, size, true);          \
    MEMPROF_ONLY(VPSRLV##type): return shift_elements(step, Shift::kRight, size, true);         \
    MEMPROF_ONLY(VPSRAV##type): return shift_elements(step, Shift::kRightSigned, size, true)
#define MEMPROF_ROTATIONS(type, size)                          \
    MEMPROF_ONLY(VPROL##type): MEMPROF_ONLY(VPROLV##type):        \
      return shift_elements(step, Shift::kRotateLeft, size, true); \
    MEMPROF_ONLY(VPROR##type): MEMPROF_ONLY(VPRORV##type):        \
      return shift_elements(step, Shift::kRotateRight, size, true)
#define MEMPROF_COMPARISONS(type, size)                                   \
    MEMPROF_ONLY(VPCMP##type): return compare_integers(step, size, true);   \
    MEMPROF_ONLY(VPCMPU##type): return compare_integers(step, size, false); \
    MEMPROF_ONLY(VPTESTM##type): return test_elements(step, size, false);   \
    MEMPROF_ONLY(VPTESTNM##type): return test_elements(step, size, true)
  switch (step.in.mnemonic) {
    MEMPROF_SHIFTS(W, 2); MEMPROF_SHIFTS(D, 4); MEMPROF_SHIFTS(Q, 8);
    MEMPROF_ONLY(PSRAW): return shift_elements(step, Shift::kRightSigned, 2, false);
    MEMPROF_ONLY(PSRAD): return shift_elements(step, Shift::kRightSigned, 4, false);
    MEMPROF_ROTATIONS(D, 4); MEMPROF_ROTATIONS(Q, 8);
    MEMPROF_COMPARISONS(B, 1); MEMPROF_COMPARISONS(W, 2);
    MEMPROF_COMPARISONS(D, 4); MEMPROF_COMPARISONS(Q, 8);
    MEMPROF_ONLY(VPMINSQ): return choose_extreme(step, true, true);
    MEMPROF_ONLY(VPMAXSQ): return choose_extreme(step, true, false);
    MEMPROF_ONLY(VPMINUQ): return choose_extreme(step, false, true);
    MEMPROF_ONLY(VPMAXUQ): return choose_extreme(step, false, false);
    MEMPROF_ONLY(VPMULLQ):
      return for_each_pair(step, 8, [](std::uint64_t a, std::uint64_t b) { return a * b; });
    MEMPROF_ONLY(VPABSQ):
      return for_each_pair(step, 8, [](std::uint64_t, std::uint64_t b) { return bit(b, 63) ? -b : b; });
    MEMPROF_ONLY(VPTERNLOGD): MEMPROF_ONLY(VPTERNLOGQ): return ternary_logic(step);
    MEMPROF_SSE_AVX(PTEST): return test_whole(step, ~std::uint64_t{0});
    MEMPROF_ONLY(VTESTPS): return test_whole(step, 0x8000000080000000);
    MEMPROF_ONLY(VTESTPD): return test_whole(step, 0x8000000000000000);
    default: return false;
  }
  // clang-format on
}

}  // namespace memprof::runahead
