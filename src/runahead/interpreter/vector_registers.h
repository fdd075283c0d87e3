#pragma once

#include <ucontext.h>

#include <cstdint>

#include "memprof/runahead/calibration.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {

inline constexpr unsigned kLaneBytes = 16;

struct alignas(kLaneBytes) Vector {
  std::uint8_t bytes[64];

  std::uint64_t get(std::uint64_t index, unsigned size) const {
    return read_element(bytes + index * size, size);
  }
  std::int64_t get_signed(std::uint64_t index, unsigned size) const {
    return sign_extend(get(index, size), size);
  }
  void set(std::uint64_t index, unsigned size, std::uint64_t value) {
    write_element(bytes + index * size, size, value);
  }
};

// The vector and mask registers, and MXCSR. Each is copied from the signal's frame at its first
// use.
class VectorRegisters {
 public:
  void reset(const _libc_fpstate* saved, const CpuFeatures& cpu);
  // Gives this thread's MXCSR back.
  void release();

  const Vector& vector(unsigned number) {
    if (!bit(copied_, number)) {
      copy_in(number);
    }
    return vectors_[number];
  }
  bool is_known(unsigned number, unsigned size) const {
    return !bit(unknown_low_, number) && (size <= kLaneBytes || !bit(unknown_high_, number));
  }
  // SSE leaves the bytes above the first lane alone. AVX clears all those above `size`.
  void write_sse(unsigned number, const Vector& value, bool is_known);
  void write_avx(unsigned number, const Vector& value, unsigned size, bool is_known);
  void clear_upper_lanes();

  std::uint64_t mask(unsigned number) const { return masks_[number]; }
  bool is_mask_known(unsigned number) const { return !bit(unknown_masks_, number); }
  void write_mask(unsigned number, std::uint64_t value, bool is_known);

  void forget(std::uint32_t vectors, std::uint32_t masks);

  // Makes this thread round as the program does, with every exception masked.
  void adopt_rounding();
  std::uint32_t control() const;
  void set_control(std::uint32_t value);
  bool is_control_known() const { return !has_unknown_exceptions_; }
  void forget_exceptions() { has_unknown_exceptions_ = true; }

 private:
  void copy_in(unsigned number);
  const std::uint8_t* component(unsigned feature, unsigned offset) const;

  const _libc_fpstate* saved_;
  const CpuFeatures* cpu_;
  std::uint64_t saved_features_;
  std::uint32_t copied_;
  std::uint32_t upper_cleared_;
  std::uint32_t unknown_low_;
  std::uint32_t unknown_high_;
  std::uint32_t unknown_masks_;
  std::uint32_t control_;
  std::uint32_t own_control_;
  bool has_adopted_;
  bool has_unknown_exceptions_;
  std::uint64_t masks_[8];
  Vector vectors_[32];
};

}  // namespace memprof::runahead
