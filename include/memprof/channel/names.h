#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "memprof/channel/records.h"

// What recordings and people call the channel's enumerations. A key is stored in files, so it
// never changes.
namespace memprof::channel {

template <typename Value>
struct EnumName {
  Value value;
  std::string_view key;
  std::string_view phrase;
};

inline constexpr std::string_view kCompleteBurstKey = "complete";
inline constexpr std::string_view kNewMappingBurstKey = "new_mapping";

// A phrase follows "cut short".
inline constexpr auto kBurstEndingNames = std::to_array<EnumName<BurstEnding>>({
    {BurstEnding::kComplete, kCompleteBurstKey, ""},
    {BurstEnding::kSystemCall, "system_call", "at a system call"},
    {BurstEnding::kUnknownValue, "unknown_value", "at a value that was not known"},
    {BurstEnding::kUnsupported, "unsupported", "at an unsupported instruction"},
    {BurstEnding::kUnreadable, "unreadable", "at memory that could not be read"},
    {BurstEnding::kOutOfBudget, "out_of_budget", "at the limit of time or stores"},
    {BurstEnding::kNotRun, "not_run", "before they began"},
    {BurstEnding::kNewMapping, kNewMappingBurstKey, "at memory that had only just been mapped"},
});

// A phrase follows the program's name.
inline constexpr auto kUnsampledReasonNames = std::to_array<EnumName<UnsampledReason>>({
    {UnsampledReason::kStatic, "static", "is statically linked"},
    {UnsampledReason::kSetuid, "setuid", "is setuid, setgid or has capabilities"},
    {UnsampledReason::k32Bit, "32_bit", "is a 32-bit program"},
    {UnsampledReason::kOtherArchitecture, "other_architecture", "is for another architecture"},
    {UnsampledReason::kSanitizer, "sanitizer", "is built with a sanitizer"},
    {UnsampledReason::kOtherLibc, "other_libc", "uses another C library"},
    {UnsampledReason::kAgentUnreadable, "agent_unreadable",
     "may not read the agent's file, or cannot reach the recorder"},
    {UnsampledReason::kUnreadable, "unreadable", "cannot be read"},
    {UnsampledReason::kSeccomp, "seccomp",
     "restricts its own system calls, as with a seccomp filter"},
    {UnsampledReason::kPidNamespace, "pid_namespace",
     "runs in another pid namespace, as does all that it starts"},
    {UnsampledReason::kNoTimer, "no_timer", "was refused a CPU timer"},
    {UnsampledReason::kMemoryLimit, "memory_limit",
     "has a limit on its memory (ulimit -v or -d) that the agent would eat into"},
    {UnsampledReason::kStartedWithoutLibc, "started_without_libc",
     "was started by raw system calls, as Go starts programs"},
    {UnsampledReason::kOwnSystemCalls, "own_system_calls",
     "has code that could make system calls where the agent cannot see them"},
    {UnsampledReason::kBypassesHooks, "bypasses_hooks",
     "has a library whose calls cannot be led through the agent"},
    {UnsampledReason::kTimeNamespace, "time_namespace",
     "runs in another time namespace, as does all that it starts"},
    {UnsampledReason::kGeneratedCode, "generated_code",
     "generates code, which could make system calls where the agent cannot see them"},
    {UnsampledReason::kOther, "other", "cannot take the agent"},
});

static_assert(kUnsampledReasonNames.size() ==
              static_cast<std::size_t>(UnsampledReason::kOther) + 1);

// Null for a value or a key that this version does not know.
template <typename Value, std::size_t Count>
constexpr const EnumName<Value>* find_name(const std::array<EnumName<Value>, Count>& names,
                                           Value value) {
  const auto* const found = std::ranges::find(names, value, &EnumName<Value>::value);
  return found != names.end() ? found : nullptr;
}

template <typename Value, std::size_t Count>
constexpr const EnumName<Value>* find_name(const std::array<EnumName<Value>, Count>& names,
                                           std::string_view key) {
  const auto* const found = std::ranges::find(names, key, &EnumName<Value>::key);
  return found != names.end() ? found : nullptr;
}

}  // namespace memprof::channel
