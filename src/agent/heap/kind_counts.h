#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "heap/followed.h"

// The log has neither end of a deferred block's life, so the recorder cannot count such blocks.
// Each thread counts those that it allocates and releases, by kind, in a table that no other thread
// writes. Now and then a tick adds up the tables, and logs the sums that have changed.
namespace memprof::agent::heap {

// Later kinds are not counted, which bounds the tables and the time to add them up.
inline constexpr Tag kCountedKinds = 2048;

// Both only grow.
struct KindCount {
  std::atomic<std::uint64_t> allocated;
  std::atomic<std::uint64_t> released;
};

using KindCounts = std::array<KindCount, kCountedKinds>;

// False if there is no memory for the table that threads without one share.
bool prepare_kind_counts();
// Null if there is no memory. It is part of the sums from now on, whichever thread has it.
KindCounts* add_kind_counts();
// A fork's child counts from zero.
void forget_kind_counts();

void count_in_shared_table(Tag kind, std::atomic<std::uint64_t> KindCount::* which);

// `own` is the thread's table, or null.
[[gnu::always_inline]] inline void count_block(KindCounts* own, Tag kind,
                                               std::atomic<std::uint64_t> KindCount::* which) {
  if (kind >= kCountedKinds) [[unlikely]] {
    return;
  }
  if (own == nullptr) [[unlikely]] {
    return count_in_shared_table(kind, which);
  }
  std::atomic<std::uint64_t>& count = (*own)[kind].*which;
  count.store(count.load(kRelaxed) + 1, std::memory_order_release);
}

// For each tick. With many threads and kinds, most calls do nothing.
void log_kind_counts_if_due();
// As the process exits.
void log_final_kind_counts();

}  // namespace memprof::agent::heap
