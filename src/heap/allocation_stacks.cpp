#include "allocation_stacks.h"

#include <algorithm>
#include <utility>

namespace memprof::heap {

std::uint32_t AllocationStacks::intern(std::uint64_t key, std::uint32_t pid, std::uint64_t time,
                                       std::span<const std::uint64_t> return_addresses) {
  if (const auto known = ids_.find(key); known != ids_.end()) {
    return known->second;
  }
  if (free_ids_.empty()) {
    if (entries_.size() == kNotWritten) {
      return kUnknown;
    }
    free_ids_.push_back(static_cast<std::uint32_t>(entries_.size()));
    entries_.emplace_back();
  }
  const std::uint32_t id = ids_[key] = free_ids_.back();
  free_ids_.pop_back();
  perfdata::HeapStack& stack = entries_[id].stack;
  stack.pid = pid;
  stack.time = time;
  stack.return_addresses.assign(return_addresses.begin(), return_addresses.end());
  return id;
}

void AllocationStacks::widen_sizes(std::uint32_t id, std::uint64_t size) {
  Entry& entry = entries_[id];
  entry.stack.smallest_size = std::min(entry.stack.smallest_size, size);
  entry.stack.largest_size = std::max(entry.stack.largest_size, size);
  if (entry.index_in_file != kNotWritten && !std::exchange(entry.has_new_sizes, true)) {
    with_new_sizes_.push_back(id);
  }
}

void AllocationStacks::note_partial(std::uint32_t id) {
  Entry& entry = entries_[id];
  if (!std::exchange(entry.stack.is_partial, true) && entry.index_in_file != kNotWritten) {
    newly_partial_.push_back(entry.index_in_file);
  }
}

std::uint32_t AllocationStacks::write(std::uint32_t id, perfdata::HeapNotes& notes) {
  Entry& entry = entries_[id];
  if (entry.index_in_file == kNotWritten) {
    entry.index_in_file = written_++;
    notes.stacks.push_back(entry.stack);
    if (entry.stack.is_partial) {
      newly_partial_.push_back(entry.index_in_file);
    }
  }
  return entry.index_in_file;
}

void AllocationStacks::write_news(perfdata::HeapNotes& notes) {
  for (const std::uint32_t id : with_new_sizes_) {
    Entry& entry = entries_[id];
    entry.has_new_sizes = false;
    notes.sizes.push_back(
        {entry.index_in_file, entry.stack.smallest_size, entry.stack.largest_size});
  }
  with_new_sizes_.clear();
  notes.partial_stacks.insert(notes.partial_stacks.end(), newly_partial_.begin(),
                              newly_partial_.end());
  newly_partial_.clear();
}

void AllocationStacks::sweep(const std::vector<bool>& in_use) {
  std::erase_if(ids_, [&](const auto& known) {
    const std::uint32_t id = known.second;
    if (!in_use[id]) {
      entries_[id] = {};
      free_ids_.push_back(id);
    }
    return !in_use[id];
  });
}

}  // namespace memprof::heap
