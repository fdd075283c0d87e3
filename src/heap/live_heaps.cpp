#include "live_heaps.h"

#include <algorithm>

namespace memprof::heap {
namespace {

using channel::HeapHead;
using channel::HeapKind;

// No user address is this high, so sums of two cannot overflow.
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 62;
// A fork whose child has not spoken by then has failed.
constexpr std::uint64_t kForkSnapshotLifetimeNs = 5'000'000'000;
constexpr std::size_t kMostForkSnapshots = 1024;
constexpr std::size_t kFewestStacksToSweep = 1 << 14;

bool is_mapping(const LiveObject& object) {
  return object.call == abi::HeapCall::kMmap || object.call == abi::HeapCall::kMremap;
}

abi::HeapCall call_of(const HeapHead& head) { return static_cast<abi::HeapCall>(head.detail % 16); }

}  // namespace

void LiveHeaps::apply(std::size_t ring, const LogRecord& record) {
  carry_out(ring, record);
  foreseen_at_ = record.head.kind == HeapKind::kForeseen ? record.words[0] : perfdata::kForever;
}

void LiveHeaps::carry_out(std::size_t ring, const LogRecord& record) {
  const auto& [head, words] = record;
  switch (head.kind) {
    case HeapKind::kAllocate:
      return allocate(ring, head, words[0], words[1], 0);
    case HeapKind::kAllocateArray:
      return allocate(ring, head, words[0], words[1], words[2]);
    case HeapKind::kRelease:
      return release(head, words[0], head.time);
    case HeapKind::kReleased:
      return release(head, words[0], words[1]);
    case HeapKind::kRemapped:
      return remap(ring, record);
    case HeapKind::kUnmap:
      return clear_range(head, words[0], words[1], head.time);
    case HeapKind::kStack:
      return define_stack(ring, record);
    case HeapKind::kStart:
      start_program(head.pid, head.time);
      return;
    case HeapKind::kStop:
      own_allocators_ += head.detail != 0 ? 1 : 0;
      if (process_of(head).objects.size() != 0) {
        stacks_.stop_counting(head.time);
      }
      // Its other threads may yet log allocations, but never their ends.
      start_program(head.pid, head.time).stopped = true;
      return;
    case HeapKind::kForkBegin:
    case HeapKind::kForkEnd:
    case HeapKind::kForked:
      return apply_fork(record);
    case HeapKind::kKind:
      return define_kind(ring, record);
    case HeapKind::kSighted:
      return process_of(head).deferred.add({head.time, words[0] % kAddressLimit, head.slot},
                                           head.detail != 0);
    case HeapKind::kKindCount:
      return count_kind(record);
    case HeapKind::kUnlogged:
    case HeapKind::kForeseen:
      return;
  }
}

LiveHeaps::Process& LiveHeaps::process_of(const HeapHead& head) {
  if (last_process_.second == nullptr || last_process_.first != head.pid) {
    const auto known = processes_.find(head.pid);
    Process& process =
        known != processes_.end() ? known->second : start_program(head.pid, head.time);
    last_process_ = {head.pid, &process};
  }
  return *last_process_.second;
}

LiveHeaps::Process& LiveHeaps::start_program(std::uint32_t pid, std::uint64_t time) {
  end_program(pid, time);
  Process& process = processes_[pid];
  process.since = std::max(process.since, time);
  process.serial = ++programs_;
  return process;
}

void LiveHeaps::end_program(std::uint32_t pid, std::uint64_t time) {
  const auto known = processes_.find(pid);
  if (known == processes_.end() || known->second.since > time) {
    return;
  }
  for (const auto& [start, written] : known->second.written) {
    write_end(written.index, time);
  }
  processes_.erase(known);
  last_process_ = {};
}

void LiveHeaps::distrust(std::uint64_t from, std::uint64_t through) {
  for (auto& [pid, process] : processes_) {
    for (const auto& [start, written] : std::exchange(process.written, {})) {
      write_end(written.index, from);
    }
    process.objects = {};
    process.deferred.forget_lives();
  }
  fork_snapshots_.clear();
  stacks_.stop_counting(from);
  distrusted_through_ = std::max(distrusted_through_, through);
}

std::uint32_t& LiveHeaps::stack_in_slot(std::size_t ring, std::uint16_t slot) {
  if (ring >= slots_by_ring_.size() || slots_by_ring_[ring].empty()) {
    slots_by_ring_.resize(std::max(slots_by_ring_.size(), ring + 1));
    slots_by_ring_[ring].resize(channel::kStackSlots, AllocationStacks::kUnknown);
  }
  return slots_by_ring_[ring][slot % channel::kStackSlots];
}

void LiveHeaps::forget_stacks(std::size_t ring) {
  if (ring < slots_by_ring_.size()) {
    slots_by_ring_[ring].clear();
  }
}

// The same addresses in another process may be other code.
void LiveHeaps::define_stack(std::size_t ring, const LogRecord& record) {
  if (stacks_.size() >= std::max(stacks_at_next_sweep_, kFewestStacksToSweep)) {
    sweep_stacks();
  }
  const auto& [head, words] = record;
  const std::uint64_t program = process_of(head).serial;
  stack_in_slot(ring, head.slot) =
      stacks_.intern(words[0] + mix(program), program, head.pid, head.time, words.subspan(1));
}

void LiveHeaps::sweep_stacks() {
  std::vector<bool> in_use(stacks_.id_limit());
  std::size_t references = 0;
  const auto mark_objects = [&](const LiveObjects& objects, std::span<const BlockKind> kinds) {
    objects.for_each_stack([&](std::uint32_t stack) { in_use[stack] = true; });
    std::ranges::for_each(kinds, [&](const BlockKind& kind) { in_use[kind.stack] = true; });
    references += objects.size() + kinds.size();
  };
  for (const auto& [pid, process] : processes_) {
    mark_objects(process.objects, process.deferred.kinds());
  }
  for (const auto& [fork, snapshot] : fork_snapshots_) {
    mark_objects(snapshot.objects, snapshot.kinds);
  }
  for (const std::vector<std::uint32_t>& slots : slots_by_ring_) {
    std::ranges::for_each(slots, [&](std::uint32_t id) { in_use[id] = true; });
  }
  stacks_.write_news(notes_);
  stacks_.sweep(in_use);
  // So that each new stack pays for a constant share of a sweep.
  stacks_at_next_sweep_ = 2 * stacks_.size() + references / 16;
}

void LiveHeaps::prefetch(const LogRecord& release) const {
  if (last_process_.second != nullptr) {
    last_process_.second->objects.prefetch(release.words[0]);
  }
}

void LiveHeaps::pass_over(std::size_t ring, const LogRecord& allocation) {
  const auto& [head, words] = allocation;
  const std::uint32_t stack = note_allocation(ring, head, words[1]);
  if (words[1] != 0 && words[1] < kAddressLimit) {
    const Process& process = process_of(head);
    count_allocation(process, stack, words[1]);
    count_live(process, stack, words[1], head.time, 1);
    count_live(process, stack, words[1], head.time + 1, -1);
  }
}

void LiveHeaps::count_allocation(const Process& process, std::uint32_t stack, std::uint64_t size) {
  if (StackCounter* const counter = stacks_.counter(stack, process.serial)) {
    counter->add_allocations(1, size);
  } else {
    stacks_.note_uncounted(stack);
  }
}

void LiveHeaps::count_live(const Process& process, std::uint32_t stack, std::uint64_t size,
                           std::uint64_t time, std::int64_t objects) {
  if (StackCounter* const counter = stacks_.counter(stack, process.serial)) {
    counter->change_live(time, objects, objects * static_cast<std::int64_t>(size));
  }
}

void LiveHeaps::count_kind(const LogRecord& record) {
  const auto& [head, words] = record;
  Process& process = process_of(head);
  BlockKind* const kind = process.deferred.kind(head.slot);
  if (kind == nullptr || kind->size == 0) {
    return;
  }
  StackCounter* const counter = stacks_.counter(kind->stack, process.serial);
  if (counter == nullptr || words[0] < kind->allocated) {
    stacks_.note_uncounted(kind->stack);
    return;
  }
  const std::uint64_t allocated = words[0] - std::exchange(kind->allocated, words[0]);
  const std::uint64_t live = words[0] - std::min(words[0], words[1]);
  const std::uint64_t growth = live - std::exchange(kind->live, live);
  counter->add_allocations(allocated, allocated * kind->size);
  counter->change_live(head.time, static_cast<std::int64_t>(growth),
                       static_cast<std::int64_t>(growth * kind->size));
  if (head.detail != 0 && !std::exchange(kind->is_final, true)) {
    stacks_.close_kind(kind->stack);
  }
}

void LiveHeaps::insert(Process& process, const LiveObject& object) {
  if (process.objects.insert(object)) {
    count_live(process, object.stack, object.size, object.born_from, 1);
  } else {
    stacks_.note_uncounted(object.stack);
  }
}

std::uint32_t LiveHeaps::note_allocation(std::size_t ring, const HeapHead& head,
                                         std::uint64_t size) {
  const std::uint32_t stack = stack_in_slot(ring, head.slot);
  stacks_.note_size(stack, size);
  if ((head.detail & channel::kSiteHasSkipped) != 0) {
    stacks_.note_partial(stack);
  }
  return stack;
}

void LiveHeaps::allocate(std::size_t ring, const HeapHead& head, std::uint64_t start,
                         std::uint64_t size, std::uint64_t element_size) {
  Process& process = process_of(head);
  if (size == 0 || (start | size) >= kAddressLimit || start % kObjectAlignment != 0 ||
      process.stopped || head.time <= distrusted_through_) {
    return;
  }
  clear_range(head, start, size, head.time);
  const std::uint32_t stack = note_allocation(ring, head, size);
  count_allocation(process, stack, size);
  insert(process,
         LiveObject{.start = start,
                    .size = size,
                    .born_from = head.time,
                    .born_by = head.time,
                    .element_size =
                        element_size <= UINT32_MAX ? static_cast<std::uint32_t>(element_size) : 0,
                    .stack = stack,
                    .call = call_of(head)});
}

void LiveHeaps::define_kind(std::size_t ring, const LogRecord& record) {
  const auto& [head, words] = record;
  if (words[0] <= UINT16_MAX && (words[1] | words[2]) <= UINT32_MAX) {
    const std::uint32_t stack = note_allocation(ring, head, words[1]);
    stacks_.open_kind(stack);
    process_of(head).deferred.define(static_cast<std::uint16_t>(words[0]),
                                     {.stack = stack,
                                      .size = static_cast<std::uint32_t>(words[1]),
                                      .element_size = static_cast<std::uint32_t>(words[2]),
                                      .call = call_of(head)});
  }
}

void LiveHeaps::release(const HeapHead& head, std::uint64_t start, std::uint64_t time) {
  Process& process = process_of(head);
  const auto object = process.objects.remove(start, time == head.time ? UINT64_MAX : time);
  if (!object) {
    return;
  }
  count_live(process, object->stack, object->size, head.time, -1);
  if (const auto written = process.written.find(start); written != process.written.end()) {
    write_end(written->second.index, time);
    process.written.erase(written);
  }
  for (auto fork = fork_snapshots_.lower_bound({head.pid, 0});
       fork != fork_snapshots_.end() && fork->first.first == head.pid; ++fork) {
    if (fork->second.forking) {
      fork->second.objects.remove(start, UINT64_MAX);
    }
  }
}

// What is left of a mapping lives on. Any other object in the way was released unseen.
void LiveHeaps::clear_range(const HeapHead& head, std::uint64_t start, std::uint64_t size,
                            std::uint64_t time) {
  if (size == 0 || (start | size) >= kAddressLimit) {
    return;
  }
  Process& process = process_of(head);
  const LiveObjects& objects = process.objects;
  const std::uint64_t end = start + size;
  for (auto found = objects.at_or_below(end - 1); found && found->end() > start;) {
    const LiveObject old = *found;
    // A call that is reported late must spare what another thread has mapped there since.
    if (time == head.time || old.born_from <= time) {
      release(head, old.start, time);
      const auto keep = [&](std::uint64_t from, std::uint64_t to) {
        if (is_mapping(old) && from < to && from % kObjectAlignment == 0) {
          stacks_.note_size(old.stack, to - from);
          insert(process,
                 LiveObject{from, to - from, head.time, head.time, 0, old.stack, old.call});
        }
      };
      keep(old.start, start);
      keep(end, old.end());
    }
    found = old.start > start ? objects.at_or_below(old.start - 1) : std::nullopt;
  }
}

// Only anonymous memory that the program mapped for itself is an object, and stays one.
void LiveHeaps::remap(std::size_t ring, const LogRecord& record) {
  const auto& [head, words] = record;
  const std::uint64_t began = words[4];
  const auto old = process_of(head).objects.at_or_below(words[0]);
  const bool was_object = old && words[0] < old->end() && is_mapping(*old) && old->born_by <= began;
  clear_range(head, words[0], words[1], began);
  clear_range(head, words[2], words[3], head.time);
  if (was_object) {
    allocate(ring, head, words[2], words[3], 0);
  }
}

void LiveHeaps::apply_fork(const LogRecord& record) {
  const auto& [head, words] = record;
  if (head.kind == HeapKind::kForkBegin) {
    std::erase_if(fork_snapshots_, [&](const auto& fork) {
      return fork.second.time + kForkSnapshotLifetimeNs < record.head.time;
    });
    if (fork_snapshots_.size() < kMostForkSnapshots) {
      const Process& parent = process_of(head);
      fork_snapshots_.emplace(std::pair(head.pid, words[0]),
                              ForkSnapshot{parent.objects, parent.deferred.kinds(), head.time});
    }
  } else if (head.kind == HeapKind::kForkEnd) {
    if (const auto fork = fork_snapshots_.find({head.pid, words[0]});
        fork != fork_snapshots_.end()) {
      fork->second.forking = false;
    }
  } else {
    Process& child = start_program(head.pid, head.time);
    if (auto fork = fork_snapshots_.extract({words[1], words[0]})) {
      child.objects = std::move(fork.mapped().objects);
      child.deferred.inherit(std::move(fork.mapped().kinds));
    }
  }
}

// A logged object lives on, but its end would no longer be written. So it ends at its last hit.
void LiveHeaps::forget_unhit(std::uint64_t now) {
  if (now <= forgot_at_ || now - forgot_at_ <= forget_after_ns_) {
    return;
  }
  forgot_at_ = now;
  const std::uint64_t oldest_kept = now - forget_after_ns_;
  for (auto& [pid, process] : processes_) {
    for (auto entry = process.written.begin(); entry != process.written.end();) {
      if (entry->second.last_hit < oldest_kept) {
        set_until(entry->second.index, entry->second.last_hit + 1);
        entry = process.written.erase(entry);
      } else {
        ++entry;
      }
    }
    process.deferred.forget_lives_before(oldest_kept);
  }
  stacks_.write_news(notes_);
  stacks_.forget_written_before(oldest_kept);
}

void LiveHeaps::match(const SampledAddress& sample) {
  forget_unhit(sample.time);
  const auto known = processes_.find(sample.pid);
  if (known == processes_.end()) {
    return;
  }
  Process& process = known->second;
  const auto object = process.objects.at_or_below(sample.address);
  if (!object || sample.address >= object->end()) {
    match_sighting(sample, process);
    return;
  }
  // An allocator may have been given the program's own mapping. Otherwise a block that was sighted
  // inside a logged one has been released unseen.
  if (is_mapping(*object) && match_sighting(sample, process)) {
    return;
  }
  const std::uint64_t from = std::max(object->born_by, process.since) + uncertainty_ns_;
  if (sample.time < from) {
    return;
  }
  const auto [written, is_new] =
      process.written.try_emplace(object->start, WrittenObject{objects_written_});
  written.value().last_hit = std::max(written->second.last_hit, sample.time);
  stacks_.note_hit(object->stack, sample.time);
  if (is_new) {
    write_object(sample.pid, *object, from);
  }
}

bool LiveHeaps::match_sighting(const SampledAddress& sample, Process& process) {
  const auto sighting = process.deferred.find(sample.address, sample.time);
  if (!sighting) {
    return false;
  }
  const std::uint64_t index = process.deferred.index_in_file(*sighting, objects_written_);
  const BlockKind& kind = process.deferred.kinds()[sighting->kind];
  stacks_.note_hit(kind.stack, sample.time);
  if (index == objects_written_) {
    write_object(sample.pid,
                 {.start = sighting->start,
                  .size = kind.size,
                  .element_size = kind.element_size,
                  .stack = kind.stack,
                  .call = kind.call},
                 sample.time);
  }
  set_until(index, sample.time + 1);
  return true;
}

void LiveHeaps::write_object(std::uint32_t pid, const LiveObject& object, std::uint64_t from) {
  ++objects_written_;
  notes_.objects.push_back({.pid = pid,
                            .stack = stacks_.write(object.stack, notes_),
                            .start = object.start,
                            .size = object.size,
                            .from = from,
                            .call = object.call,
                            .element_size = object.element_size});
}

void LiveHeaps::write_end(std::uint64_t index_in_file, std::uint64_t time) {
  time = std::min(time, foreseen_at_);
  set_until(index_in_file, time - std::min(time, uncertainty_ns_));
}

void LiveHeaps::set_until(std::uint64_t index_in_file, std::uint64_t until) {
  const std::uint64_t first_unsent = objects_written_ - notes_.objects.size();
  if (index_in_file >= first_unsent) {
    notes_.objects[index_in_file - first_unsent].until = until;
  } else if (notes_.ends.empty() || notes_.ends.back().object != index_in_file ||
             notes_.ends.back().until != until) {
    notes_.ends.push_back({index_in_file, until});
  }
}

void LiveHeaps::finish(bool agents_skipped) {
  stacks_.write_counts(agents_skipped ? channel::kAlwaysFollowedBytes : 0, notes_);
}

perfdata::HeapNotes LiveHeaps::take_notes() {
  stacks_.write_news(notes_);
  notes_.summary.own_allocators = own_allocators_;
  return std::exchange(notes_, {});
}

std::vector<std::uint32_t> LiveHeaps::pids() const {
  std::vector<std::uint32_t> pids;
  pids.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) {
    pids.push_back(pid);
  }
  return pids;
}

}  // namespace memprof::heap
