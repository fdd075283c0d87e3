#include "heap/budget.h"

#include <algorithm>
#include <utility>

#include "session.h"

namespace memprof::agent::heap {

constinit Budget budget{};
constinit thread_local ThreadBudget thread_budget;

namespace {

constexpr std::int64_t kCpuTimePerCredit = 100;
// Also what a process starts with, so that a brief one has every name.
constexpr std::int64_t kMostCreditNs = 4'000'000;
constexpr std::int64_t kMostDebtNs = 20'000'000;
constexpr std::uint64_t kEpochNs = 64'000'000;
// Blocks of 64 KiB or more are thus never skipped.
constexpr unsigned kMostChurn = 1024;

// What it takes to log an allocation and its release, on a slow machine.
constexpr std::uint32_t kPairNs = 120;
constexpr std::uint32_t kFrameNs = 8;
constexpr std::int32_t kStepsOfCharge = 64;

constinit std::atomic<std::int64_t> credit_ns = kMostCreditNs;
constinit std::atomic<std::uint64_t> process_cpu_time_ns = 0;

void set_churn(Site& site, unsigned churn) {
  site.churn.store(static_cast<std::uint16_t>(churn), std::memory_order_relaxed);
  site.epoch.store(budget.epoch.load(std::memory_order_relaxed), std::memory_order_relaxed);
}

// Every allocation reads these, so they are written only to change them.
template <typename Value>
void update(std::atomic<Value>& shared, Value value) {
  if (shared.load(std::memory_order_relaxed) != value) {
    shared.store(value, std::memory_order_relaxed);
  }
}

}  // namespace

void note_followed_allocation(SiteId id, std::size_t stack_depth) {
  thread_budget.last_depth = static_cast<std::uint32_t>(stack_depth);
  if (Site& site = budget.sites[id]; site.churn.load(std::memory_order_relaxed) != 0) {
    set_churn(site, std::max(churn_of(site), 1U) - 1);
  }
}

void charge_release(SiteId id) {
  Site& site = budget.sites[id % budget.sites.size()];
  set_churn(site, std::min(churn_of(site) + 2, kMostChurn));
  thread_budget.charged_ns += kPairNs + kFrameNs * thread_budget.last_depth;
  thread_budget.steps_to_settling -= kStepsOfCharge;
}

std::uint32_t settle() {
  ThreadBudget& thread = thread_budget;
  thread.steps_to_settling = kStepsBetweenSettling;
  // The clock starts again in the child of a fork.
  const std::uint64_t cpu_time_ns = thread_cpu_time_ns();
  const std::uint64_t elapsed_ns =
      cpu_time_ns - std::min(cpu_time_ns, std::exchange(thread.cpu_time_ns, cpu_time_ns));
  const std::int64_t credit = std::clamp<std::int64_t>(
      credit_ns + static_cast<std::int64_t>(elapsed_ns) / kCpuTimePerCredit -
          std::exchange(thread.charged_ns, 0),
      -kMostDebtNs, kMostCreditNs);
  credit_ns = credit;
  update(budget.is_spent, credit <= 0);
  update(budget.epoch, static_cast<std::uint8_t>((process_cpu_time_ns += elapsed_ns) / kEpochNs));
  return std::exchange(thread.skipped, 0);
}

}  // namespace memprof::agent::heap
