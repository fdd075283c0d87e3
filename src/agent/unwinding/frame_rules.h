#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "memprof/unwind/frame_rule.h"
#include "runtime/system_call.h"

// The rules of the process's own code, each worked out once. All is safe in a signal handler.
namespace memprof::agent {

#if defined(__x86_64__)
inline constexpr unwind::Architecture kOwnRegisters = unwind::kX86;
#else
inline constexpr unwind::Architecture kOwnRegisters = unwind::kArm64;
#endif

// It changes when code is unloaded, and is part of every key.
extern constinit std::atomic<std::uint64_t> code_epoch;

// For when code has been unloaded, and other code may take its addresses.
void forget_frame_rules();

// For tables that are sure to be there: their code is on the calling thread's stack.
unwind::TableReader plain_table_reader();

// A view of the cache, for the length of one walk.
class FrameRules {
 public:
  explicit FrameRules(std::uint64_t epoch) : epoch_(epoch), mask_(set_mask.load(kRelaxed)) {}

  // It needs next to no stack.
  [[gnu::always_inline]] bool find(std::uintptr_t address, unwind::FrameRule& rule) const {
    const RuleSet& set = set_of(address);
    return set[0].read(address ^ epoch_, rule) || set[1].read(address ^ epoch_, rule);
  }

  // From .eh_frame, or else from the .debug_frame in the code's file. It may take the loader's lock
  // (loaded_objects.h).
  unwind::FrameRule learn(std::uintptr_t address, unwind::TableReader reader) const;

 private:
  // Threads share the cache without a lock. `check` is made from both the key and the rule, so an
  // entry that two writers have torn matches nothing.
  struct CachedRule {
    std::atomic<std::uint64_t> check;
    std::atomic<std::uint64_t> word;

    [[gnu::always_inline]] bool read(std::uint64_t key, unwind::FrameRule& rule) const {
      const std::uint64_t found = word.load(kRelaxed);
      rule = std::bit_cast<unwind::FrameRule>(found);
      return check.load(kRelaxed) == key + found * kHashMultiplier;
    }
  };
  using RuleSet = std::array<CachedRule, 2>;

  static constexpr std::size_t kSets = 8192;
  alignas(64) static constinit std::array<RuleSet, kSets> sets;
  static constinit std::atomic<std::size_t> set_mask;

  RuleSet& set_of(std::uintptr_t address) const {
    return sets[(address >> 2 ^ address >> 15) & mask_];
  }

  std::uint64_t epoch_;
  std::size_t mask_;
};

}  // namespace memprof::agent
