#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "memprof/runahead/runahead.h"
#include "memprof/unwind/walk.h"

namespace memprof::agent::probing {

using Callers = std::array<std::uint64_t, unwind::kMaxCallers + 1>;

// The callers of the code that a tick interrupted, as unwind/walk.h lists them. It starts as zeros.
class TickStack {
 public:
  // Faults must be guarded and unblocked.
  void unwind(const ucontext_t& interrupted);

  std::span<const std::uint64_t> callers() const { return {callers_.data(), count_}; }
  // Those of an access that comes after the burst has made calls and returns of its own.
  std::span<const std::uint64_t> callers_of(const runahead::PickedAccess& access,
                                            Callers& room) const;

 private:
  std::size_t count_;
  Callers callers_;
  Callers stack_pointers_;  // that each has once it is returned to
};

}  // namespace memprof::agent::probing
