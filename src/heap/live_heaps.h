#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tsl/robin_map.h>

#include "allocation_stacks.h"
#include "deferred_blocks.h"
#include "live_objects.h"
#include "memprof/abi/heap_call.h"
#include "memprof/channel/heap_records.h"
#include "memprof/heap/matcher.h"
#include "memprof/perfdata/heap_notes.h"

namespace memprof::heap {

// A whole record of channel/heap_records.h, with its times in nanoseconds.
struct LogRecord {
  channel::HeapHead head;
  std::span<const std::uint64_t> words;  // after the head
};

// What is alive in each process at the moment that the log has reached, and the notes for those
// objects that were sampled. Its input may be hostile, since any recorded process can write it.
class LiveHeaps {
 public:
  // An object's life is shortened by `uncertainty_ns` at each end. See MatcherOptions.
  explicit LiveHeaps(std::uint64_t uncertainty_ns,
                     std::uint64_t forget_after_ns = perfdata::kForever)
      : uncertainty_ns_(uncertainty_ns), forget_after_ns_(forget_after_ns) {}

  // In order of time.
  void apply(std::size_t ring, const LogRecord& record);
  // For a release that is soon to be applied. A program frees in any order, and each would miss.
  void prefetch(const LogRecord& release) const;
  // For an allocation that is released again before anything could look for it.
  void pass_over(std::size_t ring, const LogRecord& allocation);
  // A sample from the past finds its object if that is still alive.
  void match(const SampledAddress& sample);
  // An exec, an exit or a new process with this pid. Spares a program that began after `time`.
  void end_program(std::uint32_t pid, std::uint64_t time);
  // Records were lost between these times, so any object may have ended unseen.
  void distrust(std::uint64_t from, std::uint64_t through);
  // What was lost may have redefined the ring's stacks.
  void forget_stacks(std::size_t ring);

  // For when the log has ended. Adds the stacks' counts to the notes.
  void finish(bool agents_skipped);
  // What is new since the last call. Of the summary, only own_allocators is set.
  perfdata::HeapNotes take_notes();
  std::vector<std::uint32_t> pids() const;
  std::size_t stack_count() const { return stacks_.size(); }

 private:
  struct Process {
    LiveObjects objects;
    DeferredBlocks deferred;
    std::uint64_t since = 0;
    std::uint64_t serial = 0;
    bool stopped = false;
    tsl::robin_map<std::uint64_t, WrittenObject, AddressHash> written;  // by start
  };

  // What a child inherits: alive before its fork began, and not released while it went on.
  struct ForkSnapshot {
    LiveObjects objects;
    std::vector<BlockKind> kinds;
    std::uint64_t time = 0;
    bool forking = true;
  };

  void carry_out(std::size_t ring, const LogRecord& record);
  Process& process_of(const channel::HeapHead& head);
  Process& start_program(std::uint32_t pid, std::uint64_t time);
  std::uint32_t& stack_in_slot(std::size_t ring, std::uint16_t slot);
  void define_stack(std::size_t ring, const LogRecord& record);
  void sweep_stacks();
  // Gives its stack.
  std::uint32_t note_allocation(std::size_t ring, const channel::HeapHead& head,
                                std::uint64_t size);
  void allocate(std::size_t ring, const channel::HeapHead& head, std::uint64_t start,
                std::uint64_t size, std::uint64_t element_size);
  void release(const channel::HeapHead& head, std::uint64_t start, std::uint64_t time);
  void clear_range(const channel::HeapHead& head, std::uint64_t start, std::uint64_t size,
                   std::uint64_t time);
  void remap(std::size_t ring, const LogRecord& record);
  void apply_fork(const LogRecord& record);
  void define_kind(std::size_t ring, const LogRecord& record);
  void count_kind(const LogRecord& record);
  void count_allocation(const Process& process, std::uint32_t stack, std::uint64_t size);
  // `objects` is 1 or -1.
  void count_live(const Process& process, std::uint32_t stack, std::uint64_t size,
                  std::uint64_t time, std::int64_t objects);
  void insert(Process& process, const LiveObject& object);
  void forget_unhit(std::uint64_t now);
  bool match_sighting(const SampledAddress& sample, Process& process);
  void write_object(std::uint32_t pid, const LiveObject& object, std::uint64_t from);
  // For an object that ended at `time` or just after.
  void write_end(std::uint64_t index_in_file, std::uint64_t time);
  void set_until(std::uint64_t index_in_file, std::uint64_t until);

  std::uint64_t uncertainty_ns_;
  std::uint64_t forget_after_ns_;
  std::uint64_t forgot_at_ = 0;
  // What the record in hand ends has no name from this time on.
  std::uint64_t foreseen_at_ = perfdata::kForever;
  std::uint64_t distrusted_through_ = 0;
  std::unordered_map<std::uint32_t, Process> processes_;
  std::pair<std::uint32_t, Process*> last_process_{};
  std::uint64_t programs_ = 0;
  // By pid and fork number.
  std::map<std::pair<std::uint64_t, std::uint64_t>, ForkSnapshot> fork_snapshots_;
  AllocationStacks stacks_;
  std::size_t stacks_at_next_sweep_ = 0;
  std::vector<std::vector<std::uint32_t>> slots_by_ring_;
  perfdata::HeapNotes notes_;
  std::uint64_t objects_written_ = 0;
  std::uint64_t own_allocators_ = 0;
};

}  // namespace memprof::heap
