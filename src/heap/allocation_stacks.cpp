#include "allocation_stacks.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace memprof::heap {

std::uint32_t AllocationStacks::intern(std::uint64_t key, std::uint64_t program, std::uint32_t pid,
                                       std::uint64_t time,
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
  entries_[id].program = program;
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

void AllocationStacks::open_kind(std::uint32_t id) {
  entries_[id].has_kinds = true;
  ++entries_[id].open_kinds;
}

// Deferred blocks are counted only now and then, which finds their peak for certain only if all
// were alive at once. A sweep forgets what was counted of stacks that may come again.
perfdata::HeapStackCounts AllocationStacks::final_counts(const Entry& entry) const {
  perfdata::HeapCounts counts = entry.counter.counts_until(counted_until_);
  const bool is_exact = counted_until_ == perfdata::kForever && !has_swept_ &&
                        !entry.has_uncounted && !entry.stack.is_partial && entry.open_kinds == 0 &&
                        (!entry.has_kinds || counts.live_objects == counts.allocations);
  counts.program = static_cast<std::uint32_t>(entry.program);
  counts.is_exact = is_exact ? 1 : 0;
  return {entry.index_in_file, counts};
}

void AllocationStacks::write_counts(std::uint64_t always_followed_bytes,
                                    perfdata::HeapNotes& notes) const {
  const auto addresses_of = [](const Entry* entry) -> const auto& {
    return entry->stack.return_addresses;
  };
  std::vector<const Entry*> unwritten;
  for (const Entry& entry : entries_) {
    if (!has_swept_ && entry.index_in_file == kNotWritten && entry.stack.largest_size != 0) {
      unwritten.push_back(&entry);
    }
  }
  std::ranges::sort(unwritten, {}, addresses_of);
  // The longest common start is with a neighbour in that order.
  const auto shared_depth = [&](const std::vector<std::uint64_t>& addresses) {
    const auto next = std::ranges::lower_bound(unwritten, addresses, {}, addresses_of);
    std::ptrdiff_t most = 0;
    for (const Entry* const other :
         std::ranges::subrange(next - (next != unwritten.begin() ? 1 : 0),
                               next + (next != unwritten.end() ? 1 : 0))) {
      most = std::max(
          most, std::ranges::mismatch(addresses, addresses_of(other)).in1 - addresses.begin());
    }
    return static_cast<std::uint16_t>(most);
  };
  notes.counts = swept_;
  for (const Entry& entry : entries_) {
    if (entry.index_in_file != kNotWritten) {
      perfdata::HeapCounts& counts = notes.counts.emplace_back(final_counts(entry)).counts;
      counts.is_exact = entry.stack.smallest_size < always_followed_bytes ? 0 : counts.is_exact;
      counts.shared_depth = shared_depth(entry.stack.return_addresses);
    }
  }
  std::erase_if(notes.counts,
                [](const perfdata::HeapStackCounts& each) { return each.counts.allocations == 0; });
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

void AllocationStacks::forget_written_before(std::uint64_t time) {
  for (Entry& entry : entries_) {
    entry.index_in_file = entry.last_hit < time ? kNotWritten : entry.index_in_file;
  }
  swept_.clear();
}

void AllocationStacks::sweep(const std::vector<bool>& in_use) {
  has_swept_ = true;
  std::erase_if(ids_, [&](const auto& known) {
    const std::uint32_t id = known.second;
    if (!in_use[id]) {
      if (entries_[id].index_in_file != kNotWritten) {
        swept_.push_back(final_counts(entries_[id]));
      }
      entries_[id] = {};
      free_ids_.push_back(id);
    }
    return !in_use[id];
  });
}

}  // namespace memprof::heap
