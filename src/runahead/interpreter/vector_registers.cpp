#include "runahead/interpreter/vector_registers.h"

#include <csignal>
#include <cstring>

namespace memprof::runahead {
namespace {

// The XSAVE area, and the kernel's description of it in the bytes that FXSAVE leaves free.
constexpr unsigned kDescriptionOffset = 464;
constexpr unsigned kHeaderOffset = 512;
constexpr unsigned kYmmOffset = 576;
constexpr unsigned kYmmFeature = 2;
constexpr unsigned kOpmaskFeature = 5;
constexpr unsigned kZmmUpperFeature = 6;
constexpr unsigned kZmmHighFeature = 7;

constexpr std::uint32_t kExceptionMasks = 0x1f80;
constexpr std::uint32_t kExceptionFlags = 0x3f;
constexpr std::uint32_t kLowSixteen = 0xffff;

std::uint32_t with_bit(std::uint32_t bits, unsigned index, bool is_set) {
  return (bits & ~(1U << index)) | (is_set ? 1U << index : 0);
}

}  // namespace

void VectorRegisters::reset(const _libc_fpstate* saved, const CpuFeatures& cpu) {
  saved_ = saved;
  cpu_ = &cpu;
  saved_features_ = 0;
  has_adopted_ = false;
  has_unknown_exceptions_ = saved == nullptr;
  upper_cleared_ = 0;
  copied_ = unknown_low_ = unknown_high_ = unknown_masks_ = saved == nullptr ? ~0U : 0;
  control_ = saved == nullptr ? kExceptionMasks : saved->mxcsr;
  const auto* area = reinterpret_cast<const std::uint8_t*>(saved);
  if (saved != nullptr && read_element(area + kDescriptionOffset, 4) == FP_XSTATE_MAGIC1) {
    saved_features_ =
        read_element(area + kDescriptionOffset + 8, 8) & read_element(area + kHeaderOffset, 8);
  }
  std::memset(masks_, 0, sizeof masks_);
  if (const std::uint8_t* masks = component(kOpmaskFeature, cpu.opmask_offset)) {
    std::memcpy(masks_, masks, sizeof masks_);
  }
}

// Null if that part of the state is all zeros.
const std::uint8_t* VectorRegisters::component(unsigned feature, unsigned offset) const {
  return bit(saved_features_, feature) && offset != 0
             ? reinterpret_cast<const std::uint8_t*>(saved_) + offset
             : nullptr;
}

void VectorRegisters::copy_in(unsigned number) {
  Vector& vector = vectors_[number];
  vector = {};
  copied_ |= 1U << number;
  if (number >= 16) {
    if (const std::uint8_t* high = component(kZmmHighFeature, cpu_->zmm_high_offset)) {
      std::memcpy(vector.bytes, high + 64 * (number - 16), 64);
    }
    return;
  }
  std::memcpy(vector.bytes, &saved_->_xmm[number], 16);
  if (bit(upper_cleared_, number)) {
    return;
  }
  if (const std::uint8_t* ymm = component(kYmmFeature, kYmmOffset)) {
    std::memcpy(vector.bytes + 16, ymm + 16 * number, 16);
  }
  if (const std::uint8_t* zmm = component(kZmmUpperFeature, cpu_->zmm_upper_offset)) {
    std::memcpy(vector.bytes + 32, zmm + 32 * number, 32);
  }
}

void VectorRegisters::write_sse(unsigned number, const Vector& value, bool is_known) {
  vector(number);
  std::memcpy(vectors_[number].bytes, value.bytes, kLaneBytes);
  unknown_low_ = with_bit(unknown_low_, number, !is_known);
}

void VectorRegisters::write_avx(unsigned number, const Vector& value, unsigned size,
                                bool is_known) {
  vectors_[number] = {};
  for (unsigned offset = 0; offset < size; offset += kLaneBytes) {
    std::memcpy(vectors_[number].bytes + offset, value.bytes + offset, kLaneBytes);
  }
  copied_ |= 1U << number;
  unknown_low_ = with_bit(unknown_low_, number, !is_known);
  unknown_high_ = with_bit(unknown_high_, number, !is_known && size > kLaneBytes);
}

void VectorRegisters::clear_upper_lanes() {
  for (std::uint32_t rest = copied_ & kLowSixteen; rest != 0; rest &= rest - 1) {
    std::memset(vectors_[__builtin_ctz(rest)].bytes + kLaneBytes, 0, sizeof(Vector) - kLaneBytes);
  }
  upper_cleared_ = kLowSixteen;
  unknown_high_ &= ~kLowSixteen;
}

void VectorRegisters::write_mask(unsigned number, std::uint64_t value, bool is_known) {
  masks_[number] = value;
  unknown_masks_ = with_bit(unknown_masks_, number, !is_known);
}

void VectorRegisters::forget(std::uint32_t vectors, std::uint32_t masks) {
  unknown_low_ |= vectors;
  unknown_high_ |= vectors;
  unknown_masks_ |= masks;
}

void VectorRegisters::adopt_rounding() {
  if (!has_adopted_) {
    const std::uint32_t masked = control_ | kExceptionMasks;
    asm volatile("stmxcsr %0; ldmxcsr %1" : "=m"(own_control_) : "m"(masked));
    has_adopted_ = true;
  }
}

void VectorRegisters::release() {
  if (has_adopted_) {
    control_ = control();
    asm volatile("ldmxcsr %0" : : "m"(own_control_));
    has_adopted_ = false;
  }
}

std::uint32_t VectorRegisters::control() const {
  std::uint32_t raised = 0;
  if (has_adopted_) {
    asm volatile("stmxcsr %0" : "=m"(raised));
  }
  return control_ | (raised & kExceptionFlags);
}

void VectorRegisters::set_control(std::uint32_t value) {
  release();
  control_ = value;
  has_unknown_exceptions_ = false;
}

}  // namespace memprof::runahead
