#pragma once

#include <algorithm>
#include <cstdint>

#include "memprof/runahead/runahead.h"

namespace memprof::runahead {

// The calls that a burst has made and not returned from, and how far it has returned.
class ShadowStack {
 public:
  static constexpr unsigned kMostCalls = 24;

  void reset() { floor_ = depth_ = 0; }

  void note_call(std::uint64_t return_address) {
    if (depth_ < kMostCalls) {
      return_addresses_[depth_] = return_address;
    }
    ++depth_;
  }

  void note_return(std::uint64_t stack_pointer) {
    depth_ -= depth_ > 0 ? 1 : 0;
    floor_ = std::max(floor_, stack_pointer);
  }

  void describe(Access& access, std::uint64_t (&storage)[kMostCalls]) const {
    access.has_too_many_calls = depth_ > kMostCalls;
    const unsigned count = access.has_too_many_calls ? 0 : depth_;
    std::reverse_copy(return_addresses_, return_addresses_ + count, storage);
    access.calls = {storage, count};
    access.stack_floor = floor_;
  }

 private:
  std::uint64_t return_addresses_[kMostCalls];
  std::uint64_t floor_;
  unsigned depth_;
};

}  // namespace memprof::runahead
