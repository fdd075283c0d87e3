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
  std::uint32_t skipped = 0;
  std::uint64_t cpu_time_ns = 0;
  std::uint64_t last_charge_time = 0;
};

extern constinit Budget budget;
extern constinit thread_local ThreadBudget thread_budget;

inline SiteId site_of(std::uintptr_t caller, std::uintptr_t stack_pointer, std::size_t size) {
  constexpr std::uint64_t kOddMixer = 0x9e3779b97f4a7c15;
  constexpr unsigned kLowBits = kSiteBits - kCallerBits;
  // Threads' stacks end at the same place within a page.
  const std::uint64_t depth = stack_pointer & 0xff0;
  const std::uint64_t size_class = size < 256 ? size / 8 : 32 + std::bit_width(size);
  return static_cast<SiteId>(caller * kOddMixer >> (64 - kCallerBits) << kLowBits |
                             (caller + (depth << 8) + size_class) * kOddMixer >> (64 - kLowBits));
}

inline Account& account_of_caller(SiteId id) {
  return budget.callers[(id >> (kSiteBits - kCallerBits)) % budget.callers.size()];
}

inline unsigned churn_of(const Account& account) {
  const auto epochs = static_cast<std::uint8_t>(budget.epoch.load(std::memory_order_relaxed) -
                                                account.epoch.load(std::memory_order_relaxed));
  return epochs < 16 ? account.churn.load(std::memory_order_relaxed) >> epochs : 0;
}

// If it is true, the allocation has been counted as skipped.
inline bool skips(SiteId id, std::size_t size) {
  // A few are followed all the same, which shows when their blocks have begun to stay.
  constexpr std::int32_t kTrialSteps = 1024;
  const Pressure pressure = budget.pressure.load(std::memory_order_relaxed);
  if (pressure == Pressure::kNone) {
    return false;
  }
  const std::size_t allowance = 8 + size / 256;
  Account& site = budget.sites[id];
  if ((churn_of(site) <= allowance &&
       (pressure != Pressure::kOnCallers || churn_of(account_of_caller(id)) <= 8 * allowance)) ||
      --thread_budget.steps_to_settling % kTrialSteps == 0) {
    return false;
  }
  if (!site.has_skipped.load(std::memory_order_relaxed)) {
    site.has_skipped.store(true, std::memory_order_relaxed);
  }
  ++thread_budget.skipped;
  return true;
}

void note_followed_allocation(SiteId id);
// `time` is by the log's clock.
void charge_release(SiteId id, std::uint64_t time);
void charge_walk(SiteId id, std::size_t depth);
void charge_new_stack(SiteId id, std::size_t depth);

inline bool is_time_to_settle() { return thread_budget.steps_to_settling < 0; }
// Gives how many allocations the thread has skipped since the last time.
std::uint32_t settle();

}  // namespace memprof::agent::heap
