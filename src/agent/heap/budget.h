#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "heap/followed.h"

// Holds the cost of tracking down, by choosing which allocations to follow.
//
// A block that lives long enough to leave the caches is what a report most needs to name. So what
// is charged is the release of a young block, the resizing of an old one, and each unfamiliar
// stack, against a credit that grows with the process's CPU time. While there is credit, everything
// is followed. Without it, the sites that keep being charged are skipped, and sites that are rare,
// or whose blocks last or are large, go on. If the debt still grows, fewer charges are enough, and
// none is forgotten. In the end a new site has to wait too, since a compiler has thousands.
//
// A site has to be known before any unwinding. It is the allocator's caller, the depth of the
// stack, which tells apart the callers of a wrapper, and the class of the size. Threads share the
// figures without a lock: a lost update changes what is followed, and never a name.
namespace memprof::agent::heap {

// A thread settles with the process, which takes a system call, after this many skipped allocations
// or fewer charges.
inline constexpr std::int32_t kStepsBetweenSettling = 16384;

struct ThreadBudget {
  std::int32_t steps_to_settling = kStepsBetweenSettling;
  std::uint32_t charged_ns = 0;
  std::uint32_t skipped = 0;  // with the rest of the round
  std::int32_t skips_left_in_round = 0;
  std::uint64_t cpu_time_ns = 0;
  std::uint8_t last_release_time = 0;
  std::array<std::uint32_t, 128> skipped_keys{};  // since it last settled
};

extern constinit thread_local ThreadBudget thread_budget;

// `frame` is the hook's canonical frame address. Threads' stacks end at the same place in a page.
inline std::uint64_t site_key(const void* caller, const void* frame, std::size_t size) {
  const std::uint64_t depth = reinterpret_cast<std::uintptr_t>(frame) & 0xff0;
  const std::uint64_t size_class =
      size < 256 ? size / 8 : 32 + static_cast<std::uint64_t>(std::bit_width(size));
  return (reinterpret_cast<std::uintptr_t>(caller) + (depth << 32) + (size_class << 24)) *
         kHashMultiplier;
}

inline constexpr unsigned kSiteBits = 15;

struct SiteAccount {
  // Two for each charge, less one for each allocation. It halves with each epoch of CPU time.
  std::atomic<std::uint8_t> churn;
  std::atomic<std::uint8_t> epoch;
  std::atomic<bool> has_skipped;
  std::atomic<bool> was_followed;
};

extern constinit std::array<SiteAccount, 1 << kSiteBits> accounts;

// The budget then has nothing to decide or note for one of its allocations.
inline bool has_no_churn(SiteId id) { return accounts[index_of(id)].churn.load(kRelaxed) == 0; }

inline SiteId site_of(std::uint64_t key) { return static_cast<SiteId>(key >> (64 - kSiteBits)); }

inline std::uint32_t& place_of_key(std::uint64_t key) {
  return thread_budget.skipped_keys[key >> 57];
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
bool skips(std::uint64_t key, std::size_t size);
// For a user who wants every name, whatever it costs.
void lift_budget();

// Gives whether the site has had any skipped.
bool note_followed_allocation(SiteId id);
// `time` is the channel's coarse time.
void note_release(std::uint8_t time);
// For a block that was soon released, or that took an old one's place.
void charge_pair(SiteId id, Tag tag);
void charge_walk(SiteId id, std::size_t depth);
void charge_new_stack(SiteId id, std::size_t depth);

inline bool is_time_to_settle() { return thread_budget.steps_to_settling < 0; }
// Gives how many allocations the thread has skipped since the last time.
std::uint32_t settle();

}  // namespace memprof::agent::heap
