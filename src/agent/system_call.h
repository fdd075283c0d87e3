#pragma once

#include <cstddef>
#include <cstdint>

#include "memprof/channel/system_call.h"

// Every system call that the agent makes on its own account goes through here and not through
// libc: errno is left alone, nothing is a cancellation point or interposed, and a call that the
// program's seccomp filter would punish is never made. seccomp.cpp lists the calls.
namespace memprof::agent {

using channel::system_call;

inline bool may_call(long number) {
  return !channel::forbidden_calls[number].load(std::memory_order_relaxed);
}

inline bool failed(long result) { return result < 0 && result > -4096; }

template <typename Value>
Value* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline std::uintptr_t address_of(const volatile void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

// Private zeroed memory that costs nothing until it is touched, or null.
void* map_memory(std::size_t bytes);
void unmap_memory(void* memory, std::size_t bytes);

}  // namespace memprof::agent
