#include "window/window_heap.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace memprof::capture {

void WindowHeap::add(const perfdata::HeapNotes& notes) {
  summary_ = notes.summary;
  for (const perfdata::HeapStack& stack : notes.stacks) {
    stacks_.emplace(next_stack_++, stack);
  }
  for (const perfdata::HeapObject& object : notes.objects) {
    objects_.push_back({next_object_++, object});
  }
  for (const perfdata::HeapObjectEnd& end : notes.ends) {
    const auto found = std::ranges::lower_bound(objects_, end.object, {}, &Numbered::number);
    if (found != objects_.end() && found->number == end.object) {
      found->object.until = end.until;
    }
  }
  for (const perfdata::HeapStackSizes& sizes : notes.sizes) {
    if (const auto found = stacks_.find(sizes.stack); found != stacks_.end()) {
      found->second.smallest_size = sizes.smallest;
      found->second.largest_size = sizes.largest;
    }
  }
  for (const std::uint64_t stack : notes.partial_stacks) {
    if (const auto found = stacks_.find(stack); found != stacks_.end()) {
      found->second.is_partial = true;
    }
  }
}

void WindowHeap::forget_ended_before(std::uint64_t time, std::uint64_t memory_ns) {
  // For samples that reach the matcher late, and ends that are dated back.
  constexpr std::uint64_t kSpareNs = 1'000'000'000;
  const std::uint64_t matched = summary_.matched_until;
  time = std::min(time, matched - std::min(matched, memory_ns + kSpareNs));
  std::erase_if(objects_, [&](const Numbered& each) { return each.object.until < time; });

  std::unordered_set<std::uint64_t> in_use;
  for (const Numbered& each : objects_) {
    in_use.insert(each.object.stack);
  }
  std::erase_if(stacks_, [&](const auto& stack) { return !in_use.contains(stack.first); });
}

perfdata::HeapNotes WindowHeap::notes_of(const Pids& pids, std::uint64_t since) const {
  perfdata::HeapNotes notes{.summary = summary_};
  std::unordered_map<std::uint32_t, std::uint32_t> new_numbers;
  for (const auto& [number, object] : objects_) {
    const auto stack = stacks_.find(object.stack);
    if (object.until <= since || !pids.contains(object.pid) || stack == stacks_.end()) {
      continue;
    }
    const auto [renumbered, is_new] =
        new_numbers.try_emplace(object.stack, static_cast<std::uint32_t>(notes.stacks.size()));
    if (is_new) {
      notes.stacks.push_back(stack->second);
    }
    if (is_new && stack->second.is_partial) {
      notes.partial_stacks.push_back(renumbered->second);
    }
    notes.objects.emplace_back(object).stack = renumbered->second;
  }
  return notes;
}

}  // namespace memprof::capture
