#pragma once

#include <cstdint>

namespace memprof::freestanding {

// Why a program runs without the agent, or without its ticks.
enum class UnsampledReason : std::uint32_t {
  kStatic,
  kSetuid,
  k32Bit,
  kOtherArchitecture,
  kSanitizer,
  kOtherLibc,
  kAgentUnreadable,  // the process's user or root directory cannot reach the agent's file
  kUnreadable,       // its own file could not be inspected
  kSeccomp,
  kPidNamespace,
  kNoTimer,
  kMemoryLimit,  // RLIMIT_AS or RLIMIT_DATA leaves no room to spare
  kStartedWithoutLibc,
  kOwnSystemCalls,
  kBypassesHooks,
  kTimeNamespace,
  kGeneratedCode,
  kOther,
};

}  // namespace memprof::freestanding
