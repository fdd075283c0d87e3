#pragma once

#include <algorithm>
#include <span>

#include "heap/heap_log.h"
#include "heap/log_rings.h"
#include "lifecycle.h"
#include "runtime/own_stack.h"

// Writes the entries of the heap log, each with the stack that it names if the ring's reader does
// not have that yet.
namespace memprof::agent::heap {

using channel::HeapKind;

// A thread uses no memos or kinds at first: their page faults would cost a brief one too much.
inline bool is_new_thread() { return this_thread.logged_blocks < 1024; }

// A burst's samples all have its tick's time, though it may have run through later calls of the
// allocator. The entries of those calls get a kForeseen record, so that no sample takes their name.
//
// The time for an entry's main record, which must be put next.
[[gnu::always_inline]] inline std::uint64_t stamp_entry(const Entry& entry) {
  const std::uint64_t time = log_time();
  // A tick that comes after this is stamped after the record.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (ThreadLog& thread = this_thread; thread.foreseen_entries != 0) [[unlikely]] {
    --thread.foreseen_entries;
    entry.put(HeapKind::kForeseen, 0, 0, time, thread.burst_time);
  }
  return time;
}

inline std::uint16_t slot_of(const Entry& entry, const StackSummary& stack) {
  return entry.owned != nullptr ? entry.owned->sent_stacks.slot_of(stack.hash) : 0;
}

inline bool has_sent(const Entry& entry, const StackSummary& stack) {
  return entry.owned != nullptr && entry.owned->sent_stacks.has(stack.hash);
}

// Writes an entry whose main record, by `put`, names the stack of `hook`. There is none if
// `is_needless` finds so from the stack.
template <typename IsNeedless, typename Put>
[[gnu::noinline]] void write_with_new_stack(const FrameRegisters& hook, SiteId site, bool is_new,
                                            const IsNeedless& is_needless, const Put& put) {
  with_ample_stack([&] {
    ReturnAddresses room;
    const StackSummary stack = walk_stack(hook, this_thread.stack, room);
    if (is_new) {
      charge_new_stack(site, stack.depth);
    }
    if (is_needless(stack, nullptr)) {
      return;
    }
    const auto addresses = std::span(room).first(stack.depth);
    write_entry([&](const Entry& entry) {
      if (!has_sent(entry, stack)) {
        announce_code(addresses);
        entry.put(HeapKind::kStack, static_cast<std::uint8_t>(stack.depth), slot_of(entry, stack),
                  log_time(), stack.hash);
        std::ranges::for_each(addresses,
                              [&](std::uint64_t address) { entry.writer->put_word(address); });
      }
      if (entry.owned != nullptr) {
        entry.owned->sent_stacks.add(stack.hash);
      }
      put(entry, stack);
    });
  });
}

// The same, on the caller's stack where the ring's reader already has the stack.
template <typename IsNeedless, typename Put>
[[gnu::always_inline]] inline void write_with_stack(const FrameRegisters& hook, SiteId site,
                                                    const IsNeedless& is_needless, const Put& put) {
  // A thread with no ring of its own has no memos. A ring that is full is not the site's fault.
  bool is_new = this_thread.ring == nullptr;
  const bool is_written = try_entry([&](const Entry& entry) {
    WalkMemo& memo = entry.owned->walks->take(is_new_thread() ? SiteId{} : site);
    const StackSummary stack = summarize_known_stack(hook, this_thread.stack, memo);
    // To walk one of a few stacks again, as a wrapper's callers take turns, misses no cache.
    is_new = !stack.is_remembered &&
             (is_new_thread() ? !has_sent(entry, stack)
                              : stack.hash == 0 || entry.owned->walked_stacks.add(stack.hash));
    if (stack.hash == 0) {
      return false;
    }
    if (is_needless(stack, &memo)) {
      this_thread.foreseen_entries -= this_thread.foreseen_entries != 0 ? 1 : 0;
    } else if (has_sent(entry, stack)) {
      put(entry, stack);
    } else {
      return false;
    }
    if (is_new) {
      charge_walk(site, stack.depth);
    }
    return true;
  });
  if (!is_written) {
    write_with_new_stack(hook, site, is_new, is_needless, put);
  }
}

inline constexpr auto kNeverNeedless = [](const StackSummary& /*stack*/, WalkMemo* /*memo*/) {
  return false;
};

inline std::uint8_t detail_of(const Allocation& allocation, bool is_partial) {
  return static_cast<std::uint8_t>(allocation.call) | (is_partial ? channel::kSiteHasSkipped : 0);
}

inline void put_allocation(const Entry& entry, const StackSummary& stack,
                           const Allocation& allocation, std::uint8_t detail) {
  const bool is_array = allocation.element_size != 0;
  entry.put(is_array ? HeapKind::kAllocateArray : HeapKind::kAllocate, detail,
            slot_of(entry, stack), stamp_entry(entry), address_of(allocation.address),
            allocation.size);
  if (is_array) {
    entry.writer->put_word(allocation.element_size);
  }
}

template <typename... Words>
void log_event(HeapKind kind, std::uint8_t detail, Words... words) {
  write_entry([&](const Entry& entry) {
    entry.put(kind, detail, 0, stamp_entry(entry), std::uint64_t{words}...);
  });
}

}  // namespace memprof::agent::heap
