#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "memprof/perfdata/heap_notes.h"

namespace memprof::heap {

// The stacks of live objects, each once. A recursive program has as many stacks as allocations, so
// those that nothing refers to any more are swept out.
class AllocationStacks {
 public:
  // Has no addresses, and is never swept.
  static constexpr std::uint32_t kUnknown = 0;

  // Stacks with the same key are taken to be the same.
  std::uint32_t intern(std::uint64_t key, std::uint32_t pid, std::uint64_t time,
                       std::span<const std::uint64_t> return_addresses);

  void note_size(std::uint32_t id, std::uint64_t size) {
    const perfdata::HeapStack& stack = entries_[id].stack;
    if (size < stack.smallest_size || size > stack.largest_size) {
      widen_sizes(id, size);
    }
  }

  // Other allocations with this stack were skipped.
  void note_partial(std::uint32_t id);

  // Its index among the file's stacks. The first call adds it to `notes`.
  std::uint32_t write(std::uint32_t id, perfdata::HeapNotes& notes);
  // Adds what has changed for stacks that were written.
  void write_news(perfdata::HeapNotes& notes);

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
  };

  void widen_sizes(std::uint32_t id, std::uint64_t size);

  std::vector<Entry> entries_ = std::vector<Entry>(1);
  std::unordered_map<std::uint64_t, std::uint32_t> ids_;
  std::vector<std::uint32_t> free_ids_;
  std::vector<std::uint32_t> with_new_sizes_;
  std::vector<std::uint64_t> newly_partial_;  // by index in the file
  std::uint32_t written_ = 0;
};

}  // namespace memprof::heap
