#include "heap/heap_log.h"

#include <algorithm>
#include <span>
#include <utility>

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

// Writes an entry whose main record, by `put`, names the stack of `hook`.
template <typename Put>
[[gnu::noinline]] void write_with_new_stack(const FrameRegisters& hook, SiteId site, bool is_new,
                                            const Put& put) {
  with_ample_stack([&] {
    ReturnAddresses room;
    const StackSummary stack = unwind(hook, this_thread.stack, room);
    if (is_new) {
      charge_new_stack(site, stack.depth);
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
      put(entry, slot_of(entry, stack));
    });
  });
}

// The same, on the caller's stack where the ring's reader already has the stack.
template <typename Put>
void write_with_stack(const FrameRegisters& hook, SiteId site, const Put& put) {
  // A site is not charged because chance has given another the same memo or slot.
  bool is_new = true;
  const bool is_written = try_entry([&](const Entry& entry) {
    WalkMemo& memo = (*entry.owned->walks)[site % std::tuple_size_v<Walks>];
    const bool was_own_memo = std::exchange(memo.site, site) == site;
    const StackSummary stack = summarize_known_stack(hook, this_thread.stack, memo);
    is_new = !stack.is_remembered;
    if (stack.hash == 0 || !has_sent(entry, stack)) {
      return false;
    }
    if (is_new && was_own_memo) {
      charge_walk(site, stack.depth);
    }
    put(entry, slot_of(entry, stack));
    return true;
  });
  if (!is_written) {
    write_with_new_stack(hook, site, is_new, put);
  }
}

void log_allocation(const FrameRegisters& hook, const Allocation& allocation, SiteId site,
                    std::uint8_t flags) {
  write_with_stack(hook, site, [&](const Entry& entry, std::uint16_t slot) {
    const bool is_array = allocation.element_size != 0;
    entry.put(is_array ? HeapKind::kAllocateArray : HeapKind::kAllocate,
              static_cast<std::uint8_t>(allocation.call) | flags, slot, stamp_entry(entry),
              word_of(allocation.address), allocation.size);
    if (is_array) {
      entry.writer->put_word(allocation.element_size);
    }
  });
}

template <typename... Words>
void log_event(HeapKind kind, std::uint8_t detail, Words... words) {
  write_entry([&](const Entry& entry) {
    entry.put(kind, detail, 0, stamp_entry(entry), std::uint64_t{words}...);
  });
}

}  // namespace

std::uint64_t log_time() { return stamps_counter ? channel::read_counter_at_once() : now(); }

void consider_block(const FrameRegisters& hook, const Allocation& allocation, std::uint64_t key) {
  const std::uintptr_t address = word_of(allocation.address);
  if (skips(key, allocation.size)) {
    if (Marks* const released_unseen = marks_if_followed(address)) {
      release_block(*released_unseen, allocation.address);
    }
  } else if (Marks* const marks = marks_for(address)) {
    const SiteId site = site_of(key);
    const bool is_partial = note_followed_allocation(site);
    if (allocation.replaces_block) {
      charge_resizing(site);
    }
    log_allocation(hook, allocation, site, is_partial ? channel::kSiteHasSkipped : 0);
    note_origin(*marks, address, site, session().channel.coarse_time());
    mark_followed(*marks, address);
  } else {
    ++thread_budget.skipped;
  }
  settle_if_due();
}

void log_mapping(const FrameRegisters& hook, void* address, std::size_t size) {
  log_allocation(hook, {abi::HeapCall::kMmap, address, size, 0}, 0, 0);
}

void log_remap(const FrameRegisters& hook, void* old_address, std::size_t old_size, void* address,
               std::size_t size, std::uint64_t began) {
  write_with_stack(hook, 0, [&](const Entry& entry, std::uint16_t slot) {
    entry.put(HeapKind::kRemapped, static_cast<std::uint8_t>(abi::HeapCall::kMremap), slot,
              stamp_entry(entry), word_of(old_address), old_size, word_of(address), size, began);
  });
}

void release_block(Marks& marks, void* address) {
  note_release(unmark(marks, word_of(address)));
  log_event(HeapKind::kRelease, 0, word_of(address));
  settle_if_due();
}

void log_released(void* address, std::uint64_t began) {
  log_event(HeapKind::kReleased, 0, word_of(address), began);
}

void log_skipped() {
  if (const std::uint32_t count = settle(); count != 0) {
    log_event(HeapKind::kSkipped, 0, count);
  }
}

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
  }
  tracking.store(Tracking::kOn);
  log_event(HeapKind::kStart, has_own_allocator ? 1 : 0);
  if (has_own_allocator) {
    tracking.store(Tracking::kOff);
    give_up_ring();
  }
}

void on_unseen_releases() { forbid_quick_skips(); }

void on_thread_start(std::uintptr_t stack_low, std::uintptr_t stack_high) {
  this_thread.stack = {stack_low, stack_high};
}

void on_thread_exit() {
  on_process_exit();
  give_up_ring();
}

void on_process_exit() {
  if (is_on() && thread_budget.skipped != 0) {
    log_skipped();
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

void stop_for_good() {
  if (is_on()) {
    log_event(HeapKind::kStop, 0);
    tracking.store(Tracking::kOff);
  }
}

}  // namespace memprof::agent::heap
