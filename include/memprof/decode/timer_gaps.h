#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace memprof::decode {

// Why a timer sample has no data address. In the file, a sample's `op` tells three kinds apart:
// LOAD or STORE is an access, kOpNone is known to be none, and no flag at all is unknown.
enum class TimerGap : std::uint8_t {
  kNotMemory,
  kOverwritten,
  kThreadLocal,
  kVector,
  kJumpTarget,
  kAfterCall,
  kKernel,
  kNoFunction,
  kUnreadable,
  kUnsupported,
};

struct TimerGapName {
  TimerGap gap;
  std::string_view key;     // stored in recordings, so it never changes
  std::string_view phrase;  // follows a count of samples
};

inline constexpr auto kTimerGapNames = std::to_array<TimerGapName>({
    {TimerGap::kNotMemory, "not_memory", "after an instruction that accesses no memory"},
    {TimerGap::kOverwritten, "overwritten", "where the access overwrote its own address register"},
    {TimerGap::kThreadLocal, "thread_local", "on thread-local data"},
    {TimerGap::kVector, "vector", "on a gather, scatter or masked vector access"},
    {TimerGap::kJumpTarget, "jump_target", "at a jump target"},
    {TimerGap::kAfterCall, "after_call", "just after a call"},
    {TimerGap::kKernel, "kernel", "in the kernel"},
    {TimerGap::kNoFunction, "no_function", "in code with no known function start (JIT)"},
    {TimerGap::kUnreadable, "unreadable", "in a binary that could not be read"},
    {TimerGap::kUnsupported, "unsupported", "in code that memprof cannot decode"},
});

}  // namespace memprof::decode
