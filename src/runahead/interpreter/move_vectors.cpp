#include "runahead/interpreter/vector_step.h"

// Instructions that only move elements about: copies, insertions, broadcasts, shuffles and blends.
namespace memprof::runahead {
namespace {

bool copy_whole(VectorStep& step) {
  step.result = step.second;
  return true;
}

bool copy_element(VectorStep& step, unsigned size, unsigned index) {
  step.result.set(0, size, step.second.get(index % (kLaneBytes / size), size));
  return true;
}

bool insert_element(VectorStep& step, unsigned size, unsigned index) {
  step.result = step.first;
  step.result.set(index % (kLaneBytes / size), size, step.second.get(0, size));
  return true;
}

bool move_scalar(VectorStep& step, unsigned size) {
  return step.in.has_memory ? copy_element(step, size, 0) : insert_element(step, size, 0);
}

bool move_half(VectorStep& step, unsigned index) {
  return step.in.target == kMemory ? copy_element(step, 8, index) : insert_element(step, 8, index);
}

bool insert_float(VectorStep& step) {
  const unsigned control = step.immediate();
  step.result = step.first;
  step.result.set((control >> 4) & 3, 4, step.second.get(step.in.has_memory ? 0 : control >> 6, 4));
  for (unsigned i = 0; i < 4; ++i) {
    step.result.set(i, 4, bit(control, i) ? 0 : step.result.get(i, 4));
  }
  return true;
}

// Sets element i of the result to `choose(i)`.
template <typename Choose>
bool fill(VectorStep& step, unsigned size, Choose choose) {
  for (unsigned i = 0; i < step.count(size); ++i) {
    step.result.set(i, size, choose(i));
  }
  return true;
}

bool broadcast(VectorStep& step, unsigned size) {
  const unsigned piece = size < 8 ? size : 8;
  return fill(step, piece, [&](unsigned i) { return step.second.get(i % (size / piece), piece); });
}

bool extract_block(VectorStep& step, unsigned size) {
  std::memcpy(step.result.bytes, step.second.bytes + step.immediate() * size % step.in.vector_size,
              size);
  return true;
}

bool insert_block(VectorStep& step, unsigned size) {
  step.result = step.first;
  std::memcpy(step.result.bytes + step.immediate() * size % step.in.vector_size, step.second.bytes,
              size);
  return true;
}

// Which of a group of four the immediate picks for place i.
unsigned pick_of_four(const VectorStep& step, unsigned i) {
  return (i & ~3U) | ((step.immediate() >> (2 * (i & 3))) & 3);
}

unsigned pick_of_two(const VectorStep& step, unsigned i) {
  return (i & ~1U) | ((step.immediate() >> i) & 1);
}

bool shuffle_fours(VectorStep& step, unsigned size, const Vector& lower) {
  return fill(step, size, [&](unsigned i) {
    return (bit(i, 1) ? step.second : lower).get(pick_of_four(step, i), size);
  });
}

bool shuffle_pairs(VectorStep& step, const Vector& lower) {
  return fill(step, 8, [&](unsigned i) {
    return (bit(i, 0) ? step.second : lower).get(pick_of_two(step, i), 8);
  });
}

bool shuffle_words(VectorStep& step, bool upper) {
  return fill(step, 2, [&](unsigned i) {
    return step.second.get(bit(i, 2) == upper ? pick_of_four(step, i) : i, 2);
  });
}

bool permute_in_lanes(VectorStep& step, unsigned size) {
  if (step.in.has_immediate) {
    return size == 4 ? shuffle_fours(step, 4, step.second) : shuffle_pairs(step, step.second);
  }
  const unsigned last = kLaneBytes / size - 1;
  return fill(step, size, [&](unsigned i) {
    return step.first.get((i & ~last) | ((step.second.get(i, size) >> (size / 8)) & last), size);
  });
}

bool permute(VectorStep& step, unsigned size) {
  if (step.in.has_immediate) {
    return shuffle_fours(step, 8, step.second);
  }
  return fill(step, size, [&](unsigned i) {
    return step.second.get(step.first.get(i, size) % step.count(size), size);
  });
}

bool permute_two(VectorStep& step, unsigned size, bool target_has_indices) {
  const Vector& indices = target_has_indices ? step.old_target : step.first;
  const Vector& lower = target_has_indices ? step.first : step.old_target;
  const unsigned count = step.count(size);
  return fill(step, size, [&](unsigned i) {
    const std::uint64_t index = indices.get(i, size);
    return ((index & count) != 0 ? step.second : lower).get(index % count, size);
  });
}

bool permute_halves(VectorStep& step) {
  return fill(step, 8, [&](unsigned i) {
    const unsigned control = step.immediate() >> (4 * (i / 2));
    const Vector& from = bit(control, 1) ? step.second : step.first;
    return bit(control, 3) ? 0 : from.get(2 * (control & 1) + i % 2, 8);
  });
}

bool shuffle_lanes(VectorStep& step) {
  const unsigned lanes = step.count(kLaneBytes);
  return fill(step, 8, [&](unsigned i) {
    const unsigned lane = (step.immediate() >> (i / 2 * (lanes / 2))) % lanes;
    return (i < lanes ? step.first : step.second).get(2 * lane + i % 2, 8);
  });
}

// In each lane, 16 bytes of `upper:lower` from `start`, which may be before the first.
bool slide_bytes(VectorStep& step, const Vector& upper, const Vector& lower, int start) {
  return fill(step, 1, [&](unsigned i) {
    const unsigned from = i % kLaneBytes + static_cast<unsigned>(start);
    const unsigned index = i - i % kLaneBytes + from % kLaneBytes;
    return from < kLaneBytes ? lower.bytes[index] : from < 2 * kLaneBytes ? upper.bytes[index] : 0U;
  });
}

bool slide_elements(VectorStep& step, unsigned size) {
  const unsigned count = step.count(size);
  return fill(step, size, [&](unsigned i) {
    const unsigned from = i + step.immediate() % count;
    return (from < count ? step.second : step.first).get(from % count, size);
  });
}

bool blend(VectorStep& step, unsigned size) {
  return fill(step, size, [&](unsigned i) {
    const bool takes_second = step.in.third == kNowhere ? bit(step.immediate(), i % 8)
                                                        : step.third.get_signed(i, size) < 0;
    return (takes_second ? step.second : step.first).get(i, size);
  });
}

bool widen(VectorStep& step, unsigned from, unsigned to, bool is_signed) {
  return fill(step, to, [&](unsigned i) {
    return is_signed ? static_cast<std::uint64_t>(step.second.get_signed(i, from))
                     : step.second.get(i, from);
  });
}

bool narrow(VectorStep& step, unsigned from, unsigned to) {
  for (unsigned i = 0; i < step.count(from); ++i) {
    step.result.set(i, to, step.second.get(i, from));
  }
  return true;
}

// clang-format off
bool copy(VectorStep& step) {
  const unsigned index = step.immediate();
  switch (step.in.mnemonic) {
    MEMPROF_SSE_AVX(MOVAPS): MEMPROF_SSE_AVX(MOVAPD): MEMPROF_SSE_AVX(MOVUPS): MEMPROF_SSE_AVX(MOVUPD):
    MEMPROF_SSE_AVX(MOVDQA): MEMPROF_SSE_AVX(MOVDQU): MEMPROF_SSE_AVX(LDDQU):
    MEMPROF_SSE_AVX(MOVNTDQ): MEMPROF_SSE_AVX(MOVNTDQA): MEMPROF_SSE_AVX(MOVNTPS): MEMPROF_SSE_AVX(MOVNTPD):
    MEMPROF_ONLY(VMOVDQA32): MEMPROF_ONLY(VMOVDQA64): MEMPROF_ONLY(VMOVDQU8): MEMPROF_ONLY(VMOVDQU16):
    MEMPROF_ONLY(VMOVDQU32): MEMPROF_ONLY(VMOVDQU64):
      return copy_whole(step);
    MEMPROF_SSE_AVX(MOVD): return copy_element(step, 4, 0);
    MEMPROF_SSE_AVX(MOVQ): return copy_element(step, 8, 0);
    MEMPROF_SSE_AVX(MOVSS): return move_scalar(step, 4);
    MEMPROF_SSE_AVX(MOVSD): return move_scalar(step, 8);
    MEMPROF_SSE_AVX(MOVLPS): MEMPROF_SSE_AVX(MOVLPD): return move_half(step, 0);
    MEMPROF_SSE_AVX(MOVHPS): MEMPROF_SSE_AVX(MOVHPD): return move_half(step, 1);
    MEMPROF_SSE_AVX(PEXTRB): return copy_element(step, 1, index);
    MEMPROF_SSE_AVX(PEXTRW): return copy_element(step, 2, index);
    MEMPROF_SSE_AVX(PEXTRD): MEMPROF_SSE_AVX(EXTRACTPS): return copy_element(step, 4, index);
    MEMPROF_SSE_AVX(PEXTRQ): return copy_element(step, 8, index);
    MEMPROF_SSE_AVX(PINSRB): return insert_element(step, 1, index);
    MEMPROF_SSE_AVX(PINSRW): return insert_element(step, 2, index);
    MEMPROF_SSE_AVX(PINSRD): return insert_element(step, 4, index);
    MEMPROF_SSE_AVX(PINSRQ): return insert_element(step, 8, index);
    MEMPROF_SSE_AVX(INSERTPS): return insert_float(step);
    MEMPROF_ONLY(VPBROADCASTB): return broadcast(step, 1);
    MEMPROF_ONLY(VPBROADCASTW): return broadcast(step, 2);
    MEMPROF_ONLY(VPBROADCASTD): MEMPROF_ONLY(VBROADCASTSS): return broadcast(step, 4);
    MEMPROF_ONLY(VPBROADCASTQ): MEMPROF_ONLY(VBROADCASTSD): return broadcast(step, 8);
#define MEMPROF_BLOCK_16(name) \
    MEMPROF_ONLY(name##F128): MEMPROF_ONLY(name##I128): MEMPROF_ONLY(name##F32X4): \
    MEMPROF_ONLY(name##I32X4): MEMPROF_ONLY(name##F64X2): MEMPROF_ONLY(name##I64X2)
#define MEMPROF_BLOCK_32(name) \
    MEMPROF_ONLY(name##F32X8): MEMPROF_ONLY(name##I32X8): MEMPROF_ONLY(name##F64X4): MEMPROF_ONLY(name##I64X4)
    MEMPROF_BLOCK_16(VBROADCAST): return broadcast(step, 16);
    MEMPROF_BLOCK_32(VBROADCAST): return broadcast(step, 32);
    MEMPROF_BLOCK_16(VEXTRACT): return extract_block(step, 16);
    MEMPROF_BLOCK_32(VEXTRACT): return extract_block(step, 32);
    MEMPROF_BLOCK_16(VINSERT): return insert_block(step, 16);
    MEMPROF_BLOCK_32(VINSERT): return insert_block(step, 32);
#define MEMPROF_RESIZE(small, large, small_size, large_size)                             \
    MEMPROF_SSE_AVX(PMOVZX##small##large): return widen(step, small_size, large_size, false); \
    MEMPROF_SSE_AVX(PMOVSX##small##large): return widen(step, small_size, large_size, true);  \
    MEMPROF_ONLY(VPMOV##large##small): return narrow(step, large_size, small_size)
    MEMPROF_RESIZE(B, W, 1, 2); MEMPROF_RESIZE(B, D, 1, 4); MEMPROF_RESIZE(B, Q, 1, 8);
    MEMPROF_RESIZE(W, D, 2, 4); MEMPROF_RESIZE(W, Q, 2, 8); MEMPROF_RESIZE(D, Q, 4, 8);
    default: return false;
  }
}

bool shuffle(VectorStep& step) {
  const auto bytes = static_cast<int>(step.immediate());
  switch (step.in.mnemonic) {
    MEMPROF_SSE_AVX(PSHUFD): return shuffle_fours(step, 4, step.second);
    MEMPROF_SSE_AVX(SHUFPS): return shuffle_fours(step, 4, step.first);
    MEMPROF_SSE_AVX(SHUFPD): return shuffle_pairs(step, step.first);
    MEMPROF_SSE_AVX(PSHUFLW): return shuffle_words(step, false);
    MEMPROF_SSE_AVX(PSHUFHW): return shuffle_words(step, true);
    MEMPROF_SSE_AVX(PALIGNR): return slide_bytes(step, step.first, step.second, bytes);
    MEMPROF_SSE_AVX(PSRLDQ): return slide_bytes(step, step.third, step.second, bytes);
    MEMPROF_SSE_AVX(PSLLDQ): return slide_bytes(step, step.third, step.second, -bytes);
    MEMPROF_ONLY(VALIGND): return slide_elements(step, 4);
    MEMPROF_ONLY(VALIGNQ): return slide_elements(step, 8);
    MEMPROF_ONLY(VPERMILPS): return permute_in_lanes(step, 4);
    MEMPROF_ONLY(VPERMILPD): return permute_in_lanes(step, 8);
#define MEMPROF_PERMUTE(type, size)                                \
    MEMPROF_ONLY(VPERM##type): return permute(step, size);           \
    MEMPROF_ONLY(VPERMI2##type): return permute_two(step, size, true); \
    MEMPROF_ONLY(VPERMT2##type): return permute_two(step, size, false)
    MEMPROF_PERMUTE(B, 1); MEMPROF_PERMUTE(W, 2); MEMPROF_PERMUTE(D, 4); MEMPROF_PERMUTE(Q, 8);
    MEMPROF_PERMUTE(PS, 4); MEMPROF_PERMUTE(PD, 8);
    MEMPROF_ONLY(VPERM2F128): MEMPROF_ONLY(VPERM2I128): return permute_halves(step);
    MEMPROF_ONLY(VSHUFF32X4): MEMPROF_ONLY(VSHUFI32X4): MEMPROF_ONLY(VSHUFF64X2): MEMPROF_ONLY(VSHUFI64X2):
      return shuffle_lanes(step);
    MEMPROF_SSE_AVX(PBLENDVB): return blend(step, 1);
    MEMPROF_SSE_AVX(PBLENDW): return blend(step, 2);
    MEMPROF_SSE_AVX(BLENDPS): MEMPROF_SSE_AVX(BLENDVPS): MEMPROF_ONLY(VPBLENDD): return blend(step, 4);
    MEMPROF_SSE_AVX(BLENDPD): MEMPROF_SSE_AVX(BLENDVPD): return blend(step, 8);
    // These take from `first` what the mask leaves out.
    MEMPROF_ONLY(VPBLENDMB): MEMPROF_ONLY(VPBLENDMW): MEMPROF_ONLY(VPBLENDMD): MEMPROF_ONLY(VPBLENDMQ):
    MEMPROF_ONLY(VBLENDMPS): MEMPROF_ONLY(VBLENDMPD):
      step.old_target = step.first;
      return copy_whole(step);
    default: return false;
  }
}
// clang-format on

}  // namespace

bool move_vectors(VectorStep& step) { return copy(step) || shuffle(step); }

}  // namespace memprof::runahead
