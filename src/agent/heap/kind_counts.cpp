#include "heap/kind_counts.h"

#include <algorithm>

#include "heap/deferred.h"
#include "heap/entries.h"
#include "heap/heap_log.h"
#include "runtime/own_memory.h"

namespace memprof::agent::heap {
namespace {

// On average a tick reads this many counts, which takes a few microseconds.
constexpr std::uint32_t kCountsReadPerTick = 256;

struct LoggedCount {
  std::uint64_t allocated;
  std::uint64_t released;
};

struct CountTables {
  KindCounts shared;
  std::array<LoggedCount, kCountedKinds> logged;
  std::array<std::atomic<KindCounts*>, kMostOwnedRings> owned;
  std::atomic<std::uint32_t> owned_count;
  std::atomic<std::int32_t> ticks_to_wait;
  std::atomic<bool> is_being_added_up;
};

constinit CountTables* count_tables = nullptr;

std::uint32_t owned_tables() {
  return std::min<std::uint32_t>(count_tables->owned_count.load(kRelaxed), kMostOwnedRings);
}

std::uint64_t sum_of_tables(Tag kind, std::atomic<std::uint64_t> KindCount::* which) {
  std::uint64_t sum = (count_tables->shared[kind].*which).load(std::memory_order_acquire);
  for (std::uint32_t index = 0; index < owned_tables(); ++index) {
    if (const KindCounts* const table = count_tables->owned[index].load(kRelaxed)) {
      sum += ((*table)[kind].*which).load(std::memory_order_acquire);
    }
  }
  return sum;
}

// Releases are read last, so that other threads' work meanwhile can only make too few seem alive.
void log_kind_counts(bool is_final) {
  if (count_tables->is_being_added_up.exchange(true, std::memory_order_acquire)) {
    return;
  }
  const Tag limit = std::min(kind_limit(), kCountedKinds);
  const std::uint64_t time = log_time();
  for (Tag kind = kLogged + 1; kind < limit; ++kind) {
    const LoggedCount sums{sum_of_tables(kind, &KindCount::allocated),
                           sum_of_tables(kind, &KindCount::released)};
    LoggedCount& logged = count_tables->logged[kind];
    if (sums.allocated != 0 &&
        (is_final || sums.allocated != logged.allocated || sums.released != logged.released)) {
      logged = sums;
      write_entry([&](const Entry& entry) {
        entry.put(HeapKind::kKindCount, is_final ? 1 : 0, kind, time, sums.allocated,
                  sums.released);
      });
    }
  }
  count_tables->ticks_to_wait.store(
      static_cast<std::int32_t>(limit * (owned_tables() + 1) / kCountsReadPerTick), kRelaxed);
  count_tables->is_being_added_up.store(false, std::memory_order_release);
}

}  // namespace

bool prepare_kind_counts() {
  count_tables = static_cast<CountTables*>(allocate_pages(sizeof(CountTables)));
  return count_tables != nullptr;
}

KindCounts* add_kind_counts() {
  if (count_tables == nullptr) {
    return nullptr;
  }
  const std::uint32_t index = count_tables->owned_count++;
  if (index >= kMostOwnedRings) {
    return nullptr;
  }
  auto* const table = static_cast<KindCounts*>(allocate_pages(sizeof(KindCounts)));
  count_tables->owned[index].store(table);
  return table;
}

void forget_kind_counts() {
  if (count_tables == nullptr) {
    return;
  }
  for (std::uint32_t index = 0; index < owned_tables(); ++index) {
    count_tables->owned[index] = nullptr;
  }
  count_tables->owned_count = 0;
  count_tables->is_being_added_up = false;
}

void count_in_shared_table(Tag kind, std::atomic<std::uint64_t> KindCount::* which) {
  ++(count_tables->shared[kind].*which);
}

void log_kind_counts_if_due() {
  if (count_tables->ticks_to_wait.fetch_sub(1, kRelaxed) <= 0) {
    log_kind_counts(false);
  }
}

void log_final_kind_counts() {
  if (has_kinds()) {
    log_kind_counts(true);
  }
}

}  // namespace memprof::agent::heap
