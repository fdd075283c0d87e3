#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/perfdata/heap_notes.h"
#include "stack_counter.h"

namespace memprof::heap {

// The stacks of live objects, each once. A recursive program has as many stacks as allocations, so
// those that nothing refers to any more are swept out.
class AllocationStacks {
 public:
  // Has no addresses, and is never swept.
  static constexpr std::uint32_t kUnknown = 0;

  // Stacks with the same key are taken to be the same. `program` numbers the address space.
  std::uint32_t intern(std::uint64_t key, std::uint64_t program, std::uint32_t pid,
                       std::uint64_t time, std::span<const std::uint64_t> return_addresses);

  void note_size(std::uint32_t id, std::uint64_t size) {
    const perfdata::HeapStack& stack = entries_[id].stack;
    if (size < stack.smallest_size || size > stack.largest_size) {
      widen_sizes(id, size);
    }
  }

  // Other allocations with this stack were skipped.
  void note_partial(std::uint32_t id);

  // Null if the stack is another program's, as after a fork, or if counting has stopped.
  StackCounter* counter(std::uint32_t id, std::uint64_t program) {
    Entry& entry = entries_[id];
    return entry.program == program && counted_until_ == perfdata::kForever ? &entry.counter
                                                                            : nullptr;
  }
  // It has had objects that its counter was not told of.
  void note_uncounted(std::uint32_t id) { entries_[id].has_uncounted = true; }
  // One of its kinds of deferred block has appeared, or has been counted for the last time.
  void open_kind(std::uint32_t id);
  void close_kind(std::uint32_t id) { --entries_[id].open_kinds; }
  // Records were lost, so from `time` on any count could be too high.
  void stop_counting(std::uint64_t time) { counted_until_ = std::min(counted_until_, time); }
  // Adds the counts of the stacks that were written, once the log has ended. The agent may have
  // skipped blocks of under `always_followed_bytes`.
  void write_counts(std::uint64_t always_followed_bytes, perfdata::HeapNotes& notes) const;

  // Its index among the file's stacks. The first call adds it to `notes`.
  std::uint32_t write(std::uint32_t id, perfdata::HeapNotes& notes);
  // Adds what has changed for stacks that were written.
  void write_news(perfdata::HeapNotes& notes);
  void note_hit(std::uint32_t id, std::uint64_t time) {
    entries_[id].last_hit = std::max(entries_[id].last_hit, time);
  }
  // Those with no hit since `time` count as never written. Call write_news first.
  void forget_written_before(std::uint64_t time);

  std::size_t size() const { return ids_.size(); }
  // Ids are below this.
  std::size_t id_limit() const { return entries_.size(); }
  // `in_use` is by id. Call write_news first.
  void sweep(const std::vector<bool>& in_use);

 private:
  static constexpr std::uint32_t kNotWritten = UINT32_MAX;

  struct Entry {
    perfdata::HeapStack stack{.smallest_size = UINT64_MAX};
    std::uint32_t index_in_file = kNotWritten;
    bool has_new_sizes = false;
    bool has_uncounted = false;
    bool has_kinds = false;
    std::uint32_t open_kinds = 0;
    std::uint64_t program = 0;
    std::uint64_t last_hit = 0;
    StackCounter counter;
  };

  perfdata::HeapStackCounts final_counts(const Entry& entry) const;
  void widen_sizes(std::uint32_t id, std::uint64_t size);

  std::vector<Entry> entries_ = std::vector<Entry>(1);
  std::unordered_map<std::uint64_t, std::uint32_t> ids_;
  std::vector<std::uint32_t> free_ids_;
  std::vector<std::uint32_t> with_new_sizes_;
  std::vector<std::uint64_t> newly_partial_;  // by index in the file
  std::uint32_t written_ = 0;
  std::vector<perfdata::HeapStackCounts> swept_;
  bool has_swept_ = false;
  std::uint64_t counted_until_ = perfdata::kForever;
};

}  // namespace memprof::heap
