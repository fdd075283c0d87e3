#include "heap/heap_log.h"

#include <algorithm>
#include <span>
#include <utility>

#include "heap/deferred.h"
#include "heap/hook.h"
#include "heap/log_rings.h"
#include "lifecycle.h"
#include "loaded_objects.h"
#include "memprof/channel/channel.h"
#include "own_stack.h"
#include "session.h"

namespace memprof::agent::heap {

constinit std::atomic<Tracking> tracking = Tracking::kUndecided;
constinit CodeRange loader_code;

namespace {

using channel::HeapKind;

constinit bool stamps_counter = false;
constinit std::atomic<std::uint32_t> forks = 0;

bool is_on() { return tracking.load(std::memory_order_relaxed) == Tracking::kOn; }

// The pages of the memos and of the kinds would cost a brief thread more than they save it.
bool is_new_thread() { return this_thread.logged_blocks < 1024; }

std::uint64_t word_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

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

// A stack has two slots to choose from, so that two busy ones seldom keep replacing each other.
std::uint16_t slot_of(const Entry& entry, const StackSummary& stack) {
  const auto first = static_cast<std::uint16_t>((stack.hash >> 32) % channel::kStackSlots);
  const auto second = static_cast<std::uint16_t>((stack.hash >> 48) % channel::kStackSlots);
  if (entry.owned == nullptr) {
    return first;
  }
  const auto& sent = entry.owned->sent_stacks;
  return sent[first] != stack.hash && (sent[second] == stack.hash || sent[second] == 0) ? second
                                                                                        : first;
}

bool has_sent(const Entry& entry, const StackSummary& stack) {
  return entry.owned != nullptr && entry.owned->sent_stacks[slot_of(entry, stack)] == stack.hash;
}

// Writes an entry whose main record, by `put`, names the stack of `hook`. There is none if
// `is_needless` finds so from the stack.
template <typename IsNeedless, typename Put>
[[gnu::noinline]] void write_with_new_stack(const FrameRegisters& hook, SiteId site, bool is_new,
                                            const IsNeedless& is_needless, const Put& put) {
  with_ample_stack([&] {
    ReturnAddresses room;
    const StackSummary stack = unwind(hook, this_thread.stack, room);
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
        entry.owned->sent_stacks[slot_of(entry, stack)] = stack.hash;
      }
      put(entry, stack);
    });
  });
}

// Whether chance has given the site the same memo as a few other busy ones. It is not to blame for
// the walks that follow.
bool takes_turns_at(WalkMemo& memo, SiteId site) {
  if (memo.sites[0] == site) {
    return false;
  }
  const bool is_recent = std::ranges::count(memo.sites, site) != 0;
  memo.sites = {site, memo.sites[0], memo.sites[1], memo.sites[2]};
  return is_recent;
}

// The same, on the caller's stack where the ring's reader already has the stack.
template <typename IsNeedless, typename Put>
[[gnu::always_inline]] inline void write_with_stack(const FrameRegisters& hook, SiteId site,
                                                    const IsNeedless& is_needless, const Put& put) {
  bool is_new = true;
  const bool is_written = try_entry([&](const Entry& entry) {
    WalkMemo& memo = entry.owned->walk_of(is_new_thread() ? 0 : site);
    const bool is_unlucky = takes_turns_at(memo, site);
    const StackSummary stack = summarize_known_stack(hook, this_thread.stack, memo);
    is_new = !stack.is_remembered;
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
    if (is_new && !is_unlucky) {
      charge_walk(site, stack.depth);
    }
    return true;
  });
  if (!is_written) {
    write_with_new_stack(hook, site, is_new, is_needless, put);
  }
}

constexpr auto kNeverNeedless = [](const StackSummary& /*stack*/, WalkMemo* /*memo*/) {
  return false;
};

std::uint8_t detail_of(const Allocation& allocation, bool is_partial) {
  return static_cast<std::uint8_t>(allocation.call) | (is_partial ? channel::kSiteHasSkipped : 0);
}

void put_allocation(const Entry& entry, const StackSummary& stack, const Allocation& allocation,
                    std::uint8_t detail) {
  const bool is_array = allocation.element_size != 0;
  entry.put(is_array ? HeapKind::kAllocateArray : HeapKind::kAllocate, detail,
            slot_of(entry, stack), stamp_entry(entry), word_of(allocation.address),
            allocation.size);
  if (is_array) {
    entry.writer->put_word(allocation.element_size);
  }
}

[[gnu::noinline]] void log_allocation(const FrameRegisters& hook, const Allocation& allocation,
                                      SiteId site, std::uint8_t detail) {
  write_with_stack(hook, site, kNeverNeedless, [&](const Entry& entry, const StackSummary& stack) {
    put_allocation(entry, stack, allocation, detail);
  });
}

// Gives the block's kind, or kLogged if it was logged after all.
Tag defer_allocation(const FrameRegisters& hook, const Allocation& allocation, SiteId site,
                     std::uint8_t detail) {
  const auto kind_key = [&](const StackSummary& stack) {
    const std::uint64_t key =
        (stack.hash ^ (allocation.size << 8 | allocation.element_size << 24 | detail)) * kSiteMixer;
    return key ^ key >> 32;
  };
  Tag tag = kLogged;
  write_with_stack(
      hook, site,
      [&](const StackSummary& stack, WalkMemo* memo) {
        tag = find_kind(kind_key(stack));
        if (tag != kLogged && memo != nullptr && memo->epoch != 0) {
          memo->note = std::bit_cast<std::uint64_t>(
              KindNote{tag, static_cast<std::uint16_t>(memo->count),
                       static_cast<std::uint16_t>(allocation.size),
                       static_cast<std::uint16_t>(allocation.element_size)});
        }
        return tag != kLogged;
      },
      [&](const Entry& entry, const StackSummary& stack) {
        tag = add_kind(kind_key(stack), allocation.size);
        if (tag == kLogged) {
          put_allocation(entry, stack, allocation, detail);
        } else {
          entry.put(HeapKind::kKind, detail, slot_of(entry, stack), stamp_entry(entry), tag,
                    allocation.size, allocation.element_size);
        }
      });
  return tag;
}

bool may_defer(const Allocation& allocation) {
  return allocation.size - 1 < kLargestDeferredBytes && !is_new_thread() &&
         defers_blocks.load(std::memory_order_relaxed);
}

void follow_block(const FrameRegisters& hook, const Allocation& allocation, SiteId site,
                  Leaf& leaf) {
  const std::uintptr_t address = word_of(allocation.address);
  const std::uint8_t detail = detail_of(allocation, note_followed_allocation(site));
  Tag tag = kLogged;
  if (may_defer(allocation)) {
    tag = defer_allocation(hook, allocation, site, detail);
  } else {
    log_allocation(hook, allocation, site, detail);
  }
  if (tag == kLogged) {
    ++this_thread.logged_blocks;
    note_origin(leaf, address, site, session().channel.coarse_time());
    set_tag(leaf, address, tag);
  } else {
    tag_deferred_block(leaf, address, site, tag);
    if (address % 16 != 0) {
      note_odd_start();
    }
  }
  if (allocation.replaces_block) {
    charge_pair(site, tag);
  }
}

template <typename... Words>
void log_event(HeapKind kind, std::uint8_t detail, Words... words) {
  write_entry([&](const Entry& entry) {
    entry.put(kind, detail, 0, stamp_entry(entry), std::uint64_t{words}...);
  });
}

void log_unlogged(std::uint32_t skipped) {
  const std::uint32_t deferred_so_far = this_thread.deferred_blocks;
  const std::uint32_t deferred =
      deferred_so_far - this_thread.deferred_blocks_reported.exchange(deferred_so_far);
  if (skipped != 0 || deferred != 0) {
    write_entry([&](const Entry& entry) {
      entry.put(HeapKind::kUnlogged, 0, 0, log_time(), skipped, deferred);
    });
  }
}

}  // namespace

std::uint64_t log_time() { return stamps_counter ? channel::read_counter_at_once() : now(); }

void consider_block(const FrameRegisters& hook, const Allocation& allocation, std::uint64_t key) {
  const std::uintptr_t address = word_of(allocation.address);
  if (skips(key, allocation.size)) {
    if (Leaf* const released_unseen = has_unseen_releases() ? leaf_if_followed(address) : nullptr) {
      release_block(*released_unseen, allocation.address);
    }
  } else if (Leaf* const leaf = leaf_for(address)) {
    follow_block(hook, allocation, site_of(key), *leaf);
  } else {
    ++thread_budget.skipped;
  }
  settle_if_due();
}

void log_mapping(const FrameRegisters& hook, void* address, std::size_t size) {
  const Allocation mapping{abi::HeapCall::kMmap, address, size, 0};
  log_allocation(hook, mapping, 0, detail_of(mapping, false));
}

void log_remap(const FrameRegisters& hook, void* old_address, std::size_t old_size, void* address,
               std::size_t size, std::uint64_t began) {
  write_with_stack(hook, 0, kNeverNeedless, [&](const Entry& entry, const StackSummary& stack) {
    entry.put(HeapKind::kRemapped, static_cast<std::uint8_t>(abi::HeapCall::kMremap),
              slot_of(entry, stack), stamp_entry(entry), word_of(old_address), old_size,
              word_of(address), size, began);
  });
}

void release_block(Leaf& leaf, void* block) {
  const std::uintptr_t address = word_of(block);
  const std::uint8_t time = session().channel.coarse_time();
  if (const Tag tag = exchange_tag(leaf, address, kNotFollowed); tag == kLogged) {
    const Origin origin = origin_of(leaf, address);
    if (origin.is_known && static_cast<std::uint8_t>(time - origin.born) <= 1) {
      charge_pair(origin.site, tag);
    }
    log_event(HeapKind::kRelease, 0, address);
  } else if (OwnedRing* const ring = this_thread.ring;
             ring != nullptr && ring->latest_near(address) >> 16 == address) {
    charge_pair(static_cast<SiteId>(ring->latest_near(address)), tag);
  }
  note_release(time);
  settle_if_due();
}

void log_released(void* address, std::uint64_t began) {
  log_event(HeapKind::kReleased, 0, word_of(address), began);
}

void log_counts() { log_unlogged(settle()); }

void log_unmap(void* address, std::size_t size) {
  log_event(HeapKind::kUnmap, 0, word_of(address), size);
}

void on_process_start(bool wanted) {
  hide_needless_operators();
  loader_code = find_loader_code();
  if (!wanted || !prepare_rings()) {
    tracking.store(Tracking::kOff);
    return;
  }
  stamps_counter = session().settings.heap_clock == channel::HeapClock::kArchitectedCounter;
  // Only its arenas would be seen, and they would pass for the program's own mappings.
  const bool has_own_allocator =
      is_defined_before_agent("malloc") || is_defined_before_agent("free");
  if (session().settings.all_allocations) {
    lift_budget();
  } else if (has_signals() && !has_unseen_releases()) {
    start_deferring();
  }
  tracking.store(Tracking::kOn);
  log_event(HeapKind::kStart, has_own_allocator ? 1 : 0);
  if (has_own_allocator) {
    tracking.store(Tracking::kOff);
    give_up_ring();
  }
}

// A tag that nothing cleared would name whatever came to lie around it.
void on_unseen_releases() {
  expect_unseen_releases();
  if (defers_blocks.exchange(false)) {
    forget_frame_rules();  // and with them what the memos hold
  }
}

void on_thread_start(std::uintptr_t stack_low, std::uintptr_t stack_high) {
  this_thread.stack = {stack_low, stack_high};
}

void on_thread_exit() {
  on_process_exit();
  give_up_ring();
}

void on_process_exit() {
  if (is_on() && (thread_budget.skipped != 0 || this_thread.deferred_blocks != 0)) {
    log_counts();
  }
}

void before_fork() {
  if (is_on()) {
    notice_fork();
    this_thread.fork_number = ++forks;
    log_event(HeapKind::kForkBegin, 0, this_thread.fork_number);
  }
}

void after_fork_in_parent() {
  if (is_on()) {
    log_event(HeapKind::kForkEnd, 0, this_thread.fork_number);
    this_thread.fork_number = 0;
  }
}

void after_fork_in_child() {
  thread_budget = {};
  this_thread.deferred_blocks_reported = this_thread.deferred_blocks;
  if (is_on()) {
    notice_fork();
  }
}

std::uintptr_t entry_marker() { return word_of(&this_thread.writing); }

void on_burst(std::uint32_t stores_to_marker) {
  const std::uint32_t entries = (stores_to_marker + 1) / 2;
  // What an earlier burst foresaw is normally long past.
  if (ThreadLog& thread = this_thread; entries != 0) {
    thread.burst_time = log_time();
    thread.foreseen_entries = entries;
  } else {
    thread.foreseen_entries = 0;
  }
}

void on_tick(std::uint64_t time, std::span<const std::uint64_t> addresses,
             const ForeseenStores& stores) {
  if (!is_on() || !defers_blocks || !has_kinds()) {
    return;
  }
  std::uintptr_t last_start = 0;
  for (const std::uint64_t address : addresses) {
    std::optional<DeferredBlock> block = deferred_block_at(address);
    if (!block || std::exchange(last_start, block->start) == block->start ||
        (stores.include != nullptr && stores.include(stores.context, word_of(block->place)))) {
      continue;
    }
    const Tag tag = block->tag;
    const bool is_first = (tag & kWasSighted) == 0;
    // If it has changed, another thread has released the block or sighted it.
    if (!is_first || block->place->compare_exchange_strong(block->tag, tag | kWasSighted)) {
      write_entry([&](const Entry& entry) {
        entry.put(HeapKind::kSighted, is_first ? 1 : 0, tag % kWasSighted, time, block->start);
      });
    }
  }
  log_unlogged(0);
}

void stop_for_good() {
  if (is_on()) {
    log_event(HeapKind::kStop, 0);
    tracking.store(Tracking::kOff);
  }
}

}  // namespace memprof::agent::heap
