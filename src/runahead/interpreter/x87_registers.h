#pragma once

#include <ucontext.h>

#include <cstdint>
#include <cstring>

#include "runahead/interpreter/bits.h"

namespace memprof::runahead {

// The x87 stack, by depth. An empty register counts as unknown.
class X87Registers {
 public:
  void reset(const _libc_fpstate* saved) {
    top_ = unknown_ = 0;
    control_is_known = saved != nullptr;
    if (saved == nullptr) {
      return forget();
    }
    control = saved->cwd;
    const unsigned saved_top = (saved->swd >> 11) & 7;
    for (unsigned depth = 0; depth < 8; ++depth) {
      std::memcpy(&values_[depth], &saved->_st[depth], sizeof values_[depth]);
      unknown_ |= bit(saved->ftw, (saved_top + depth) % 8) ? 0 : 1U << depth;
    }
  }

  long double value(unsigned depth) const { return values_[index(depth)]; }
  bool is_known(unsigned depth) const { return !bit(unknown_, index(depth)); }
  void set(unsigned depth, long double value, bool is_known) {
    values_[index(depth)] = value;
    unknown_ = (unknown_ & ~(1U << index(depth))) | (is_known ? 0 : 1U << index(depth));
  }
  void push(long double value, bool is_known) {
    top_ = index(7);
    set(0, value, is_known);
  }
  void pop() {
    unknown_ |= 1U << top_;
    top_ = index(1);
  }
  void forget() { unknown_ = 0xff; }

  std::uint16_t control;
  bool control_is_known;

 private:
  unsigned index(unsigned depth) const { return (top_ + depth) % 8; }

  long double values_[8];
  unsigned top_;
  unsigned unknown_;
};

}  // namespace memprof::runahead
