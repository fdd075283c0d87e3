#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

// Holds the cost of tracking down, by choosing which allocations to follow.
//
// A block that stays costs little beside the memory that it takes, and is what a report most needs
// to name. So only releases are charged, against a credit that grows with the process's CPU time.
// While there is credit, everything is followed. Without it, the sites whose blocks keep being
// released are skipped, and sites that are rare, that mostly grow the heap, or whose blocks are
// large go on.
//
// A site has to be known before any unwinding. It is the allocator's return address, the depth of
// the stack, which tells apart the callers of a wrapper, and the class of the size. Threads share
// the figures without a lock: a lost update changes what is followed, and never a name.
namespace memprof::agent::heap {

using SiteId = std::uint16_t;

struct Site {
  // Two for each release, less one for each allocation. It halves with each epoch of CPU time.
  std::atomic<std::uint16_t> churn;
  std::atomic<std::uint8_t> epoch;
  std::atomic<bool> was_skipped;
};

struct Budget {
  std::atomic<bool> is_spent;
  std::atomic<std::uint8_t> epoch;
  alignas(64) std::array<Site, 1 << 14> sites;
};

// A thread settles with the process, which takes a system call, after this many skipped allocations
// or fewer charges.
inline constexpr std::int32_t kStepsBetweenSettling = 16384;

struct ThreadBudget {
  std::int32_t steps_to_settling = kStepsBetweenSettling;
  std::uint32_t charged_ns = 0;
  std::uint32_t skipped = 0;
  std::uint32_t last_depth = 0;
  std::uint64_t cpu_time_ns = 0;
};

extern constinit Budget budget;
extern constinit thread_local ThreadBudget thread_budget;

inline SiteId site_of(std::uintptr_t caller, std::uintptr_t stack_pointer, std::size_t size) {
  // Threads' stacks end at the same place within a page.
  const std::uint64_t depth = stack_pointer & 0xff0;
  const std::uint64_t size_class = size < 256 ? size / 8 : 32 + std::bit_width(size);
  return static_cast<SiteId>((caller ^ depth << 36 ^ size_class << 28) * 0x9e3779b97f4a7c15 >> 50);
}

inline unsigned churn_of(const Site& site) {
  const auto epochs = static_cast<std::uint8_t>(budget.epoch.load(std::memory_order_relaxed) -
                                                site.epoch.load(std::memory_order_relaxed));
  return epochs < 16 ? site.churn.load(std::memory_order_relaxed) >> epochs : 0;
}

// If it is true, the allocation has been counted as skipped.
inline bool skips(SiteId id, std::size_t size) {
  Site& site = budget.sites[id];
  if (!budget.is_spent.load(std::memory_order_relaxed) || churn_of(site) <= 8 + size / 64) {
    return false;
  }
  if (!site.was_skipped.load(std::memory_order_relaxed)) {
    site.was_skipped.store(true, std::memory_order_relaxed);
  }
  ++thread_budget.skipped;
  --thread_budget.steps_to_settling;
  return true;
}

void note_followed_allocation(SiteId id, std::size_t stack_depth);
void charge_release(SiteId id);

inline bool is_time_to_settle() { return thread_budget.steps_to_settling < 0; }
// Gives how many allocations the thread has skipped since the last time.
std::uint32_t settle();

}  // namespace memprof::agent::heap
