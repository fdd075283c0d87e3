#include "heap/heap_log.h"

#include "heap/brief_programs.h"
#include "heap/deferred.h"
#include "heap/entries.h"
#include "heap/hooks/hook.h"
#include "heap/hooks/linked_jemalloc.h"
#include "heap/log_rings.h"
#include "lifecycle.h"
#include "loader/loaded_objects.h"
#include "session.h"

namespace memprof::agent::heap {

constinit std::atomic<Tracking> tracking = Tracking::kUndecided;
constinit CodeRange loader_code;

namespace {

constinit bool stamps_counter = false;
constinit std::atomic<std::uint32_t> forks = 0;

void log_last_counts() {
  if (is_on() && (thread_budget.skipped != 0 || this_thread.deferred_blocks != 0)) {
    log_counts();
  }
}

}  // namespace

std::uint64_t log_time() { return stamps_counter ? channel::read_counter_at_once() : now(); }

void log_mapping(const FrameRegisters& hook, void* address, std::size_t size) {
  const Allocation mapping{abi::HeapCall::kMmap, address, size, 0};
  write_with_stack(hook, SiteId{}, kNeverNeedless,
                   [&](const Entry& entry, const StackSummary& stack) {
                     put_allocation(entry, stack, mapping, detail_of(mapping, false));
                   });
}

void log_remap(const FrameRegisters& hook, void* old_address, std::size_t old_size, void* address,
               std::size_t size, std::uint64_t began) {
  write_with_stack(
      hook, SiteId{}, kNeverNeedless, [&](const Entry& entry, const StackSummary& stack) {
        entry.put(HeapKind::kRemapped, static_cast<std::uint8_t>(abi::HeapCall::kMremap),
                  slot_of(entry, stack), stamp_entry(entry), address_of(old_address), old_size,
                  address_of(address), size, began);
      });
}

void log_released(void* address, std::uint64_t began) {
  log_event(HeapKind::kReleased, 0, address_of(address), began);
}

void log_unmap(void* address, std::size_t size) {
  log_event(HeapKind::kUnmap, 0, address_of(address), size);
}

void on_process_start(bool wanted) {
  loader_code = find_loader_code();
  const bool has_own_allocator =
      is_defined_before_agent("malloc") || is_defined_before_agent("free");
  // The loader's calls of malloc are otherwise the cue.
  if (has_own_allocator) {
    hide_needless_operators();
  }
  if (!wanted || !prepare_rings()) {
    tracking.store(Tracking::kOff);
    return;
  }
  stamps_counter = session().settings.heap_clock == channel::HeapClock::kArchitectedCounter;
  if (session().settings.all_allocations) {
    lift_budget();
  } else {
    look_up_earlier_runs();
    if (has_signals()) {
      start_deferring();
    }
  }
  tracking.store(Tracking::kOn);
  log_event(HeapKind::kStart, 0);
  // Only its arenas would be seen, and they would pass for the program's own mappings.
  if (has_own_allocator && !find_linked_jemalloc()) {
    give_way_to_own_allocator();
  }
}

void give_way_to_own_allocator() {
  if (is_on()) {
    log_event(HeapKind::kStop, 1);
    tracking.store(Tracking::kOff);
    give_up_ring();
  }
}

void before_main() {
  if (is_on() && has_linked_jemalloc() && !hook_linked_jemalloc()) {
    give_way_to_own_allocator();
  }
}

void on_thread_start(std::uintptr_t stack_low, std::uintptr_t stack_high) {
  this_thread.stack = {stack_low, stack_high};
}

void on_thread_exit() {
  log_last_counts();
  give_up_ring();
}

void on_process_exit() {
  log_last_counts();
  if (is_on() && !is_borrowing_memory()) {
    log_final_kind_counts();
    count_this_run();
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
  forget_cost_of_hooks();
  this_thread.deferred_blocks_reported = this_thread.deferred_blocks;
  if (is_on()) {
    notice_fork();
  }
}

std::uintptr_t entry_marker() { return address_of(&this_thread.writing); }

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
