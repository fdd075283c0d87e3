#include <algorithm>

#include "runahead/interpreter/interpreter.h"
#include "runahead/interpreter/vector_step.h"

// PCMPISTRI and then PCMPESTRI, with each control byte, 8 bytes apart.
asm(R"(
  .pushsection .text
  .balign 8
  .type memprof_string_comparisons, @function
  memprof_string_comparisons:
  .irp instruction, pcmpistri, pcmpestri
    .set memprof_control, 0
    .rept 128
      \instruction $memprof_control, %xmm1, %xmm0
      ret
      .balign 8
      .set memprof_control, memprof_control + 1
    .endr
  .endr
  .popsection
)");

// Fetches a vector instruction's operands, applies its mask, and puts its result in place.
namespace memprof::runahead {
namespace {

constexpr std::uint64_t kEveryElement = ~std::uint64_t{0};

// A bit for each byte of the elements that have theirs set.
std::uint64_t bytes_of_elements(std::uint64_t elements, unsigned size, unsigned count) {
  std::uint64_t bytes = 0;
  for (unsigned i = 0; i < count; ++i) {
    bytes |= bit(elements, i) ? low_bits(size) << (i * size) : 0;
  }
  return bytes;
}

// The result of `pxor x, x` or `pcmpeqb x, x` does not depend on x.
bool ignores_its_inputs(const WideInstruction& in) {
  if (in.first != in.second) {
    return false;
  }
  // clang-format off
  switch (in.mnemonic) {
    MEMPROF_SSE_AVX(PXOR): MEMPROF_SSE_AVX(XORPS): MEMPROF_SSE_AVX(XORPD): MEMPROF_ONLY(VPXORD):
    MEMPROF_ONLY(VPXORQ): MEMPROF_SSE_AVX(PCMPEQB): MEMPROF_SSE_AVX(PCMPEQW): MEMPROF_SSE_AVX(PCMPEQD):
    MEMPROF_ONLY(KXNORB): MEMPROF_ONLY(KXNORW): MEMPROF_ONLY(KXNORD): MEMPROF_ONLY(KXNORQ):
      return in.mask == kNowhere;
    default: return false;
  }
  // clang-format on
}

class VectorRunner {
 public:
  VectorRunner(Interpreter& interpreter, const WideInstruction& in)
      : interpreter_(interpreter), in_(in), step_{.in = in, .cpu = interpreter.cpu()} {}

  void run() {
    note_arithmetic();
    if (in_.mask != kNowhere) {
      elements_ = read_mask(in_.mask);
    }
    mask_is_known_ = !interpreter_.tainted;
    if (is_vector(in_.memory.index)) {
      return gather_or_scatter();
    }
    // clang-format off
    switch (in_.mnemonic) {
      MEMPROF_ONLY(VZEROUPPER): return interpreter_.vectors.clear_upper_lanes();
      MEMPROF_ONLY(VZEROALL): return clear_all();
      MEMPROF_SSE_AVX(STMXCSR): return store_control();
      MEMPROF_SSE_AVX(LDMXCSR): return load_control();
      MEMPROF_ONLY(VMASKMOVPS): MEMPROF_ONLY(VPMASKMOVD): return move_under_signs(4);
      MEMPROF_ONLY(VMASKMOVPD): MEMPROF_ONLY(VPMASKMOVQ): return move_under_signs(8);
      MEMPROF_SSE_AVX(PCMPISTRI): return compare_strings(false);
      MEMPROF_SSE_AVX(PCMPESTRI): return compare_strings(true);
      default: return compute();
    }
    // clang-format on
  }

 private:
  void note_arithmetic() {
    CriticalPath& path = interpreter_.path;
    path.note_vector();
    switch (in_.arithmetic) {
      case Arithmetic::kNone:
        return path.note_move();
      case Arithmetic::kSimple:
        return;
      case Arithmetic::kFloat:
        return path.note_multiplication();
      case Arithmetic::kDivision:
        return path.note_division(/*is_of_floats=*/true);
    }
  }

  unsigned element_count() const { return in_.masked_size / in_.element_size; }

  std::uint64_t read_mask(OperandSlot place) {
    interpreter_.tainted |= !interpreter_.vectors.is_mask_known(place - kFirstMask);
    return interpreter_.vectors.mask(place - kFirstMask);
  }

  void read(OperandSlot place, Vector& value) {
    if (is_vector(place)) {
      interpreter_.tainted |= !interpreter_.vectors.is_known(place - kFirstVector, in_.vector_size);
      interpreter_.path.read(place);
      value = interpreter_.vectors.vector(place - kFirstVector);
    } else if (place == kMemory) {
      read_memory(value);
    } else if (place != kNowhere) {
      value.set(0, 8,
                is_mask(place) ? read_mask(place) : interpreter_.read(place, in_.source_size));
    }
  }

  std::uint64_t bytes_in_mask() const {
    return bytes_of_elements(elements_, in_.memory_size / element_count(), element_count());
  }

  void read_memory(Vector& value) {
    std::uint64_t bytes = low_bits(in_.memory_size);
    if (in_.masks_source && in_.memory_size % element_count() == 0) {
      bytes = bytes_in_mask();
    } else if (in_.mask != kNowhere && (elements_ & low_bits(element_count())) == 0) {
      bytes = 0;
    }
    interpreter_.load_bytes(interpreter_.operand, mask_is_known_ ? bytes : 0, value.bytes);
    for (unsigned i = 1; in_.broadcasts && i < step_.count(in_.memory_size); ++i) {
      value.set(i, in_.memory_size, value.get(0, in_.memory_size));
    }
  }

  void write(OperandSlot place, const Vector& value) {
    VectorRegisters& vectors = interpreter_.vectors;
    if (is_vector(place)) {
      interpreter_.path.write(place);
    }
    if (is_mask(place)) {
      const std::uint64_t bits = in_.element_size == 0
                                     ? value.get(0, 8)
                                     : sign_bits(value, in_.element_size, element_count());
      vectors.write_mask(place - kFirstMask, bits & elements_, !interpreter_.tainted);
    } else if (is_vector(place) && in_.is_sse) {
      vectors.write_sse(place - kFirstVector, value, !interpreter_.tainted);
    } else if (is_vector(place)) {
      vectors.write_avx(place - kFirstVector, value, in_.size, !interpreter_.tainted);
    } else if (place == kMemory) {
      interpreter_.operand.is_known &= mask_is_known_;
      const bool is_whole = in_.mask == kNowhere || !mask_is_known_;
      interpreter_.store_bytes(interpreter_.operand,
                               is_whole ? low_bits(in_.memory_size) : bytes_in_mask(), value.bytes);
    } else if (place != kNowhere) {
      interpreter_.write(place, in_.size, value.get(0, 8));
    }
  }

  void compute() {
    if (!ignores_its_inputs(in_)) {
      read(in_.first, step_.first);
      read(in_.second, step_.second);
      read(in_.third, step_.third);
      read(in_.reads_target ? in_.target : kNowhere, step_.old_target);
    }
    bool is_followed = move_vectors(step_);
    if (!is_followed) {
      interpreter_.vectors.adopt_rounding();
      is_followed = compute_lanes(step_) || compute_masks(step_) || compute_elements(step_);
      if (interpreter_.tainted) {
        interpreter_.vectors.forget_exceptions();
      }
    }
    if (!is_followed) {
      return forget_results();
    }
    if (in_.mask != kNowhere && is_vector(in_.target)) {
      for (unsigned i = 0; i < element_count(); ++i) {
        if (!bit(elements_, i)) {
          step_.result.set(i, in_.element_size,
                           in_.zeroes_masked ? 0 : step_.old_target.get(i, in_.element_size));
        }
      }
    }
    interpreter_.set_flags(in_.effects.flags, step_.flags);
    write(in_.target, step_.result);
  }

  void forget_results() {
    interpreter_.tainted = true;
    if (in_.target == kMemory) {
      write(kMemory, step_.result);
    }
    interpreter_.forget(in_.effects);
  }

  void clear_all() {
    for (unsigned number = 0; number < 16; ++number) {
      interpreter_.vectors.write_avx(number, {}, kLaneBytes, true);
    }
  }

  void store_control() {
    interpreter_.tainted |= !interpreter_.vectors.is_control_known();
    interpreter_.store(interpreter_.operand, 4, interpreter_.vectors.control());
  }

  void load_control() {
    const std::uint64_t value = interpreter_.load(interpreter_.operand, 4);
    if (value > 0xffff) {
      interpreter_.stop(BurstEnding::kUnsupported);
    } else if (interpreter_.can_decide()) {
      interpreter_.vectors.set_control(static_cast<std::uint32_t>(value));
    }
  }

  void move_under_signs(unsigned size) {
    read(in_.first, step_.first);
    if (!interpreter_.can_decide()) {
      return;
    }
    const unsigned count = step_.count(size);
    const std::uint64_t bytes = bytes_of_elements(sign_bits(step_.first, size, count), size, count);
    if (in_.target == kMemory) {
      read(in_.second, step_.second);
      interpreter_.store_bytes(interpreter_.operand, bytes, step_.second.bytes);
    } else {
      interpreter_.load_bytes(interpreter_.operand, bytes, step_.result.bytes);
      write(in_.target, step_.result);
    }
  }

  // The opcode's lowest bit says whether indices are 4 or 8 bytes. AVX2's mask is a vector's signs.
  void gather_or_scatter() {
    const bool gathers = in_.target != kMemory;
    const unsigned size = in_.memory_size;
    const unsigned index_size = bit(in_.condition, 0) ? 8 : 4;
    const unsigned count = step_.count(std::max(size, index_size));
    const OperandSlot signs = in_.mask == kNowhere ? in_.second : kNowhere;
    read(signs, step_.second);
    read(in_.memory.index, step_.first);
    if (!interpreter_.can_decide()) {
      return;
    }
    elements_ = signs == kNowhere ? elements_ : sign_bits(step_.second, size, count);
    if (!gathers || (~elements_ & low_bits(count)) != 0) {
      read(gathers ? in_.target : in_.second, step_.old_target);
    }
    for (unsigned i = 0; i < count; ++i) {
      const Interpreter::Address address = interpreter_.address_of(
          in_.memory, static_cast<std::uint64_t>(step_.first.get_signed(i, index_size)), true);
      const std::uint64_t held = step_.old_target.get(i, size);
      if (gathers) {
        step_.result.set(i, size, bit(elements_, i) ? interpreter_.load(address, size) : held);
      } else if (bit(elements_, i)) {
        interpreter_.store(address, size, held);
      }
    }
    write(gathers ? in_.target : kNowhere, step_.result);
    if (signs == kNowhere) {
      interpreter_.vectors.write_mask(in_.mask - kFirstMask, 0, true);
    } else {
      interpreter_.vectors.write_avx(signs - kFirstVector, {}, kLaneBytes, true);
    }
  }

  void compare_strings(bool has_lengths) {
    read(in_.first, step_.first);
    read(in_.second, step_.second);
    if (!step_.cpu.has_sse42) {
      return forget_results();
    }
    const auto length_in = [&](OperandSlot place) {
      const std::int64_t length =
          has_lengths ? sign_extend(interpreter_.read(place, in_.size), in_.size) : 0;
      return static_cast<int>(std::clamp<std::int64_t>(length, -16, 16));
    };
    const int first_length = length_in(kRax);
    const int second_length = length_in(kRdx);
    std::uint64_t index = 8 * (step_.immediate() % 128 + (has_lengths ? 128 : 0));
    std::uint64_t flags = 0;
    // The call must step over the red zone.
    asm volatile(
        "movups %[first], %%xmm0; movups %[second], %%xmm1\n"
        "lea memprof_string_comparisons(%%rip), %[flags]; add %[flags], %%rcx\n"
        "lea -128(%%rsp), %%rsp; notrack call *%%rcx; pushfq; pop %[flags]; lea 128(%%rsp), %%rsp"
        : "+c"(index), [flags] "=&r"(flags)
        : [first] "m"(step_.first), [second] "m"(step_.second), "a"(first_length),
          "d"(second_length)
        : "xmm0", "xmm1", "cc");
    interpreter_.set_flags(kStatusFlags, static_cast<std::uint32_t>(flags));
    interpreter_.write(kRcx, 4, index);
  }

  Interpreter& interpreter_;
  const WideInstruction& in_;
  std::uint64_t elements_ = kEveryElement;
  bool mask_is_known_ = true;
  VectorStep step_;
};

}  // namespace

void run_vector(Interpreter& interpreter, const WideInstruction& instruction) {
  VectorRunner(interpreter, instruction).run();
}

}  // namespace memprof::runahead
