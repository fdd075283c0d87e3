#include "heap/budget.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "heap/stack_walk.h"
#include "memprof/channel/heap_records.h"
#include "session.h"

namespace memprof::agent::heap {

constinit thread_local ThreadBudget thread_budget;
alignas(64) constinit std::array<SiteAccount, 1 << kSiteBits> accounts{};

namespace {

constexpr std::int64_t kCpuTimePerCredit = 100;
// Also what a process starts with, so that a brief one has every name.
constexpr std::int64_t kMostCreditNs = 4'000'000;
constexpr std::int64_t kDeepDebtNs = 4'000'000;
constexpr std::int64_t kRuinousDebtNs = 7'000'000;
constexpr std::int64_t kMostDebtNs = 8'000'000;
constexpr std::uint64_t kEpochNs = 64'000'000;
constexpr unsigned kMostChurn = 255;

// What it takes, on a slow machine, to follow an allocation and its release, and a frame of a walk.
constexpr std::uint32_t kLoggedPairNs = 250;
constexpr std::uint32_t kDeferredPairNs = 120;
constexpr std::uint32_t kFrameNs = 50;
constexpr std::int32_t kStepsOfCharge = 63;

enum class Debt : std::uint8_t { kNone, kSome, kDeep, kRuinous };

struct alignas(64) Budget {
  std::atomic<Debt> debt;
  std::atomic<std::uint8_t> epoch;
  bool is_lifted;
  // Until then the accounts are left alone, since a brief process would pay for their pages.
  std::atomic<bool> has_settled;
};

constinit Budget budget{};
constinit std::atomic<std::int64_t> credit_ns = kMostCreditNs;
constinit std::atomic<std::uint64_t> forgiving_time_ns = 0;
constinit std::atomic<std::uint64_t> new_frames = 0;

unsigned churn_of(const SiteAccount& account) {
  const auto epochs =
      static_cast<std::uint8_t>(budget.epoch.load(kRelaxed) - account.epoch.load(kRelaxed));
  return epochs < 16 ? account.churn.load(kRelaxed) >> epochs : 0;
}

void set_churn(SiteAccount& account, unsigned churn) {
  account.churn.store(static_cast<std::uint8_t>(churn), kRelaxed);
  account.epoch.store(budget.epoch.load(kRelaxed), kRelaxed);
}

void reduce_churn(SiteAccount& site, unsigned churn) {
  set_churn(site, std::max(churn_of(site), churn) - churn);
}

void add_churn(SiteId id) {
  if (budget.has_settled.load(kRelaxed)) {
    SiteAccount& site = accounts[index_of(id) % accounts.size()];
    set_churn(site, std::min(churn_of(site) + 2, kMostChurn));
  }
}

// A larger block is likelier to be sampled, and its program has more to do with it.
std::size_t tolerated_churn(Debt debt, std::size_t size) {
  return debt == Debt::kRuinous ? size / 8192 : (debt == Debt::kDeep ? 4 : 8) + size / 256;
}

void charge(std::uint32_t cost_ns) {
  thread_budget.charged_ns += cost_ns;
  thread_budget.steps_to_settling -= kStepsOfCharge;
}

// Every allocation reads these, so they are written only to change them.
template <typename Value>
void update(std::atomic<Value>& shared, Value value) {
  if (shared.load(kRelaxed) != value) {
    shared.store(value, kRelaxed);
  }
}

}  // namespace

// Skips are handed out in rounds. Each begins with an allocation that is followed all the same,
// which shows when a site's blocks have begun to stay.
bool skips(std::uint64_t key, std::size_t size) {
  // The whole round is a prime, so that each of a loop's sites gets its turn.
  constexpr std::int32_t kSkipsInRound = 1020;
  constexpr unsigned kForgivenInRound = 16;
  const Debt debt = budget.debt.load(kRelaxed);
  SiteAccount& site = accounts[index_of(site_of(key))];
  if (debt == Debt::kNone || size >= channel::kAlwaysFollowedBytes ||
      churn_of(site) + (site.was_followed.load(kRelaxed) ? 0 : 1) <= tolerated_churn(debt, size)) {
    return false;
  }
  ThreadBudget& thread = thread_budget;
  update(site.has_skipped, true);
  place_of_key(key) = tag_of_key(key);
  if (thread.skips_left_in_round > 0) {
    --thread.skips_left_in_round;
    return true;
  }
  thread.skips_left_in_round = kSkipsInRound;
  thread.skipped += kSkipsInRound;
  thread.steps_to_settling -= kSkipsInRound;
  reduce_churn(site, kForgivenInRound);
  place_of_key(key) = 0;
  return false;
}

void lift_budget() { budget.is_lifted = true; }

bool note_followed_allocation(SiteId id) {
  if (!budget.has_settled.load(kRelaxed)) {
    return false;
  }
  SiteAccount& site = accounts[index_of(id)];
  if (site.churn.load(kRelaxed) != 0) {
    reduce_churn(site, 1);
  }
  update(site.was_followed, true);
  return site.has_skipped.load(kRelaxed);
}

void charge_pair(SiteId id, Tag tag) {
  add_churn(id);
  charge(tag == kLogged ? kLoggedPairNs : kDeferredPairNs);
}

void note_release(std::uint8_t time) {
  // Once the busy sites have gone quiet, nothing else would show that the debt is paid.
  if (std::exchange(thread_budget.last_release_time, time) != time &&
      budget.debt.load(kRelaxed) != Debt::kNone) {
    thread_budget.steps_to_settling = -1;
  }
}

void charge_walk(SiteId id, std::size_t depth) {
  constexpr std::size_t kFreeFrames = 6;
  if (depth > kFreeFrames) {
    add_churn(id);
    charge(kFrameNs * static_cast<std::uint32_t>(depth));
  }
}

void charge_new_stack(SiteId id, std::size_t depth) {
  // Stacks are shortened before any allocation is skipped for their cost.
  constexpr std::uint64_t kMostWholeFrames = kMostCreditNs / 4 / kFrameNs;
  if (const std::uint64_t earlier = new_frames.fetch_add(depth);
      !budget.is_lifted && earlier < kMostWholeFrames && earlier + depth >= kMostWholeFrames) {
    shorten_stacks();
  }
  // It was walked twice, and some of its rules had to be read.
  add_churn(id);
  charge(3 * kFrameNs * static_cast<std::uint32_t>(depth));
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
  update(budget.has_settled, true);
  update(budget.debt, credit > 0 || budget.is_lifted ? Debt::kNone
                      : credit > -kDeepDebtNs        ? Debt::kSome
                      : credit > -kRuinousDebtNs     ? Debt::kDeep
                                                     : Debt::kRuinous);
  // A compiler has so many sites that to let the churn of each decay would keep it in debt.
  if (credit > -kDeepDebtNs) {
    update(budget.epoch, static_cast<std::uint8_t>((forgiving_time_ns += elapsed_ns) / kEpochNs));
  }
  thread.skipped_keys = {};
  return std::exchange(thread.skipped, 0) -
         static_cast<std::uint32_t>(std::exchange(thread.skips_left_in_round, 0));
}

}  // namespace memprof::agent::heap
