#pragma once

#include <ucontext.h>

#include <cstdint>
#include <span>

#include "memprof/runahead/runahead.h"
#include "probing/thread_ticks.h"

namespace memprof::agent::probing {

// The return addresses that frame pointers lead to, innermost first, as the kernel would find them.
// The heap's unwinder cannot serve here. It starts only at a call, trusts the registers that it is
// given, and may take the loader's lock, while a tick can arrive at any instruction.
class CallChain {
 public:
  CallChain() = default;
  // It is kept in `ticks` until the next tick. Faults must be guarded and unblocked.
  CallChain(ThreadTicks& ticks, const ucontext_t& interrupted);

  std::span<const std::uint64_t> callers() const { return callers_; }
  // Those of an access that comes after the burst has made calls and returns of its own.
  std::span<const std::uint64_t> callers_of(const runahead::Access& access, Callers& room) const;

 private:
  bool is_wanted_ = false;
  std::span<const std::uint64_t> callers_;
  std::span<const std::uint64_t> slots_;
};

}  // namespace memprof::agent::probing
