#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

// Holds the cost of tracking down, by choosing which allocations to follow.
//
// A block that stays is what a report most needs to name, and is paid for only once. So what is
// charged is each release and each stack that had to be walked, against a credit that grows with
// the process's CPU time. While there is credit, everything is followed. Without it, the sites that
// keep being charged are skipped, and sites that are rare, that mostly grow the heap, or whose
// blocks are large go on. If the debt still grows, all the sites of such a caller are skipped
// together.
//
// A site has to be known before any unwinding. It is the allocator's caller, the depth of the
// stack, which tells apart the callers of a wrapper, and the class of the size. Threads share the
// figures without a lock: a lost update changes what is followed, and never a name.
namespace memprof::agent::heap {

// The high bits stand for the caller.
using SiteId = std::uint16_t;
inline constexpr unsigned kCallerBits = 8;
inline constexpr unsigned kSiteBits = 15;

struct Account {
  // Two for each charge, less one for each allocation. It halves with each epoch of CPU time.
  std::atomic<std::uint16_t> churn;
  std::atomic<std::uint8_t> epoch;
  std::atomic<bool> has_skipped;
};

enum class Pressure : std::uint8_t { kNone, kOnSites, kOnCallers };

struct Budget {
  std::atomic<Pressure> pressure;
  std::atomic<std::uint8_t> epoch;
  alignas(64) std::array<Account, 1 << kCallerBits> callers;
  std::array<Account, 1 << kSiteBits> sites;
};

// A thread settles with the process, which takes a system call, after this many skipped allocations
// or fewer charges.
inline constexpr std::int32_t kStepsBetweenSettling = 16384;

struct ThreadBudget {
  std::int32_t steps_to_settling = kStepsBetweenSettling;
  std::uint32_t charged_ns = 0;
  std::uint32_t skipped = 0;  // with the rest of the round
  std::int32_t skips_left_in_round = 0;
  std::uint64_t cpu_time_ns = 0;
  std::uint64_t last_charge_time = 0;
  std::array<std::uint32_t, 64> skipped_keys{};  // since it last settled
};

extern constinit Budget budget;
extern constinit thread_local ThreadBudget thread_budget;

inline constexpr std::uint64_t kSiteMixer = 0x9e3779b97f4a7c15;

// `frame` is the hook's canonical frame address. Threads' stacks end at the same place in a page.
inline std::uint64_t site_key(const void* caller, const void* frame, std::size_t size) {
  const std::uint64_t depth = reinterpret_cast<std::uintptr_t>(frame) & 0xff0;
  const std::uint64_t size_class = size < 256 ? size / 8 : 32 + std::bit_width(size);
  return (reinterpret_cast<std::uintptr_t>(caller) + (depth << 32) + (size_class << 24)) *
         kSiteMixer;
}

inline SiteId site_of(const void* caller, std::uint64_t key) {
  constexpr unsigned kLowBits = kSiteBits - kCallerBits;
  return static_cast<SiteId>(reinterpret_cast<std::uintptr_t>(caller) * kSiteMixer >>
                                 (64 - kCallerBits) << kLowBits |
                             key >> (64 - kLowBits));
}

inline std::uint32_t& place_of_key(std::uint64_t key) {
  return thread_budget.skipped_keys[key >> 58];
}
inline std::uint32_t tag_of_key(std::uint64_t key) { return static_cast<std::uint32_t>(key >> 32); }

// Most of a busy program's allocations end here, so it is a few instructions and one cache line.
inline bool skips_quickly(std::uint64_t key) {
  if (place_of_key(key) != tag_of_key(key) || thread_budget.skips_left_in_round <= 0) {
    return false;
  }
  --thread_budget.skips_left_in_round;
  return true;
}

// If it is true, the allocation has been counted as skipped.
bool skips(SiteId id, std::uint64_t key, std::size_t size);
// For a process that may release blocks where the agent cannot see, so that each needs a look.
void forbid_quick_skips();

void note_followed_allocation(SiteId id);
// `time` is by the log's clock.
void charge_release(SiteId id, std::uint64_t time);
void charge_walk(SiteId id, std::size_t depth);
void charge_new_stack(SiteId id, std::size_t depth);

inline bool is_time_to_settle() { return thread_budget.steps_to_settling < 0; }
// Gives how many allocations the thread has skipped since the last time.
std::uint32_t settle();

}  // namespace memprof::agent::heap
