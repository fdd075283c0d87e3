#include "heap/heap_log.h"

#include <algorithm>
#include <span>

#include "heap/hook.h"
#include "heap/loaded_objects.h"
#include "heap/log_rings.h"
#include "lifecycle.h"
#include "memprof/channel/channel.h"

namespace memprof::agent::heap {

constinit std::atomic<Tracking> tracking = Tracking::kUndecided;

namespace {

using channel::HeapKind;

// One call in this many is timed. It is prime, so that a loop's calls all get their turn.
constexpr std::uint8_t kCallsPerTiming = 61;

constinit bool stamps_counter = false;
constinit std::atomic<std::uint32_t> forks = 0;

bool is_on() { return tracking.load(std::memory_order_relaxed) == Tracking::kOn; }

std::uint64_t word_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

// Zero for the calls that are not timed.
std::uint64_t begin_timing() {
  if (this_thread.calls_until_timed-- != 0) [[likely]] {
    return 0;
  }
  this_thread.calls_until_timed = kCallsPerTiming - 1;
  return log_time();
}

void end_timing(const Entry& entry, std::uint64_t began) {
  if (began != 0) [[unlikely]] {
    entry.put(HeapKind::kCost, 0, 0, log_time(), std::uint64_t{kCallsPerTiming}, began);
  }
}

// The time for an entry's main record, which must be put next.
std::uint64_t stamp_entry(const Entry& entry) {
  const std::uint64_t time = log_time();
  // A tick that comes after this is stamped after the record.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (ThreadLog& thread = this_thread; thread.foreseen_entries != 0) [[unlikely]] {
    --thread.foreseen_entries;
    entry.put(HeapKind::kForeseen, 0, 0, time, thread.burst_time);
  }
  return time;
}

// Gives the stack's slot, having sent it unless the ring's reader already has it there.
std::uint16_t send_stack(const Entry& entry, const CallStack& stack) {
  const auto slot = static_cast<std::uint16_t>((stack.hash >> 32) % channel::kStackSlots);
  if (entry.owned != nullptr) {
    if (entry.owned->sent_stacks[slot] == stack.hash) [[likely]] {
      return slot;
    }
    entry.owned->sent_stacks[slot] = stack.hash;
  }
  const auto addresses = std::span(stack.return_addresses).first(stack.depth);
  std::ranges::for_each(addresses, announce_code);
  entry.put(HeapKind::kStack, static_cast<std::uint8_t>(stack.depth), slot, log_time(), stack.hash);
  for (const std::uint64_t address : addresses) {
    entry.writer->put_word(address);
  }
  return slot;
}

template <typename... Words>
void log_event(HeapKind kind, std::uint8_t detail, Words... words) {
  write_entry([&](const Entry& entry) {
    entry.put(kind, detail, 0, stamp_entry(entry), std::uint64_t{words}...);
  });
}

}  // namespace

std::uint64_t log_time() { return stamps_counter ? channel::read_counter() : now(); }

void log_allocation(const FrameRegisters& hook, const Allocation& allocation) {
  const std::uint64_t began = begin_timing();
  CallStack stack;
  unwind(hook, this_thread.stack, stack);
  write_entry([&](const Entry& entry) {
    const std::uint16_t slot = send_stack(entry, stack);
    const bool is_array = allocation.element_size != 0;
    entry.put(is_array ? HeapKind::kAllocateArray : HeapKind::kAllocate,
              static_cast<std::uint8_t>(allocation.call), slot, stamp_entry(entry),
              word_of(allocation.address), allocation.size);
    if (is_array) {
      entry.writer->put_word(allocation.element_size);
    }
    end_timing(entry, began);
  });
}

void log_remap(const FrameRegisters& hook, void* old_address, std::size_t old_size, void* address,
               std::size_t size, std::uint64_t began) {
  CallStack stack;
  unwind(hook, this_thread.stack, stack);
  write_entry([&](const Entry& entry) {
    const std::uint16_t slot = send_stack(entry, stack);
    entry.put(HeapKind::kRemapped, static_cast<std::uint8_t>(abi::HeapCall::kMremap), slot,
              stamp_entry(entry), word_of(old_address), old_size, word_of(address), size, began);
  });
}

void log_release(void* address) {
  // The loader frees its record of a library once it has unmapped it. Unlike a hook of dlclose,
  // this also sees the libraries that libc unloads, and comes before another can be loaded.
  if (is_unloading()) [[unlikely]] {
    forget_frame_rules();
  }
  const std::uint64_t began = begin_timing();
  write_entry([&](const Entry& entry) {
    entry.put(HeapKind::kRelease, 0, 0, stamp_entry(entry), word_of(address));
    end_timing(entry, began);
  });
}

void log_released(void* address, std::uint64_t began) {
  log_event(HeapKind::kReleased, 0, word_of(address), began);
}

void log_unmap(void* address, std::size_t size) {
  log_event(HeapKind::kUnmap, 0, word_of(address), size);
}

void on_process_start(bool wanted) {
  hide_needless_operators();
  if (!wanted || !prepare_rings()) {
    tracking.store(Tracking::kOff);
    return;
  }
  stamps_counter =
      recorder_channel().settings().heap_clock == channel::HeapClock::kArchitectedCounter;
  // Only its arenas would be seen, and they would pass for the program's own mappings.
  const bool has_own_allocator =
      is_defined_before_agent("malloc") || is_defined_before_agent("free");
  tracking.store(Tracking::kOn);
  log_event(HeapKind::kStart, has_own_allocator ? 1 : 0);
  if (has_own_allocator) {
    tracking.store(Tracking::kOff);
    give_up_ring();
  }
}

void on_thread_start(std::uintptr_t stack_low, std::uintptr_t stack_high) {
  this_thread.stack = {stack_low, stack_high};
}

void on_thread_exit() { give_up_ring(); }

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
