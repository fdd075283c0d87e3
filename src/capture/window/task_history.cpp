#include "window/task_history.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "stream/pieces.h"

namespace memprof::capture {
namespace {

bool says_who_runs(abi::RecordType type) {
  using enum abi::RecordType;
  return type == kSwitch || type == kSwitchCpuWide || type == kItraceStart;
}

}  // namespace

abi::RecordView TaskHistory::Entry::record() const {
  return abi::RecordView(
      records.bytes().first(load<abi::RecordHeader>(records.bytes().data()).size));
}

bool TaskHistory::Entry::operator<(const Entry& other) const {
  return std::tie(id.time, is_area, arrival) <
         std::tie(other.id.time, other.is_area, other.arrival);
}

TaskHistory::TaskHistory(const perfdata::EventSet& events, std::uint64_t first_id)
    : events_(events), first_id_(first_id) {
  rules_.subscribe(*this, LiveTasks::Order::kByTime);
}

bool TaskHistory::follows(abi::RecordType type) {
  using enum abi::RecordType;
  return type == kMmap || type == kMmap2 || type == kComm || type == kFork || type == kExit ||
         says_who_runs(type);
}

TaskHistory::Entry& TaskHistory::add_entry(const abi::SampleId& id) {
  return *recent_.emplace_back(std::make_shared<Entry>(Entry{.id = id, .arrival = arrivals_++}));
}

std::uint64_t TaskHistory::add(abi::RecordView record) {
  Entry& entry = add_entry(events_.trailer_of(record).value_or(abi::SampleId{}));
  entry.records.append(record.bytes());
  if (record.type() == abi::RecordType::kFork) {
    entry.forked_from = abi::decode_task(record).value_or(abi::TaskRecord{}).parent_pid;
  }
  return entry.id.time;
}

void TaskHistory::add_areas(std::span<const perfdata::ThreadArea> areas) {
  for (const perfdata::ThreadArea& area : areas) {
    Entry& entry = add_entry({.pid = area.pid, .tid = area.tid, .time = area.time});
    entry.is_area = true;
    perfdata::encode_thread_area_notes(entry.records, {&area, 1});
  }
}

void TaskHistory::forget_before(std::uint64_t time) {
  const auto old =
      std::ranges::partition(recent_, [&](const Held& entry) { return entry->id.time >= time; });
  std::ranges::sort(old, [](const Held& one, const Held& other) { return *one < *other; });
  for (const Held& entry : old) {
    replay(entry);
  }
  recent_.erase(old.begin(), old.end());
}

void TaskHistory::replay(const Held& entry) {
  const abi::RecordView record = entry->record();
  if (entry->is_area) {
    Thread* const thread = find_thread(entry->id.pid, entry->id.tid);
    if (thread != nullptr && thread->start && thread->start->id.time <= entry->id.time) {
      thread->areas.push_back(entry);
    }
  } else if (!says_who_runs(record.type())) {
    replayed_ = entry;
    replay_task_record();
    replayed_.reset();
  } else if (record.type() != abi::RecordType::kSwitch ||
             (record.misc() & abi::kMiscSwitchOut) == 0) {
    last_switch_by_cpu_[entry->id.cpu] = entry;
  }
}

void TaskHistory::replay_task_record() {
  DecodedRecord decoded(replayed_->record(), events_.layout(0));
  decoded.id = replayed_->id;
  rules_.apply(decoded);
  if (const auto* mapping = std::get_if<abi::MmapRecord>(&decoded.body)) {
    if (mapping->mode == abi::CpuMode::kKernel) {
      kernel_mappings_.push_back(replayed_);
    }
  } else if (const auto* comm = std::get_if<abi::CommRecord>(&decoded.body)) {
    Thread& thread = processes_[comm->pid].threads[comm->tid];
    thread.naming = replayed_;
    thread.name = comm->name;
  } else if (const auto* fork = std::get_if<abi::TaskRecord>(&decoded.body);
             fork != nullptr && replayed_->forked_from) {
    // It has the name of the thread that made it, whose records may go long before its own.
    const Thread* const parent = find_thread(fork->parent_pid, fork->parent_tid);
    if (parent != nullptr && !parent->name.empty()) {
      processes_[fork->pid].threads[fork->tid].name = parent->name;
      abi::SampleId id = replayed_->id;
      id.id = first_id_;
      abi::encode_comm(replayed_->records,
                       {.pid = fork->pid, .tid = fork->tid, .name = parent->name},
                       events_.layout(0), id);
    }
  }
}

TaskHistory::Thread* TaskHistory::find_thread(std::uint32_t pid, std::uint32_t tid) {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) {
    return nullptr;
  }
  const auto thread = process->second.threads.find(tid);
  return thread != process->second.threads.end() ? &thread->second : nullptr;
}

void TaskHistory::on_new_program(std::uint32_t pid, std::optional<std::uint32_t> parent,
                                 std::uint64_t /*time*/) {
  Process process;
  if (const auto original = parent ? processes_.find(*parent) : processes_.end();
      original != processes_.end()) {
    process.ancestry = original->second.ancestry;
    process.pieces = original->second.pieces;
  }
  process.ancestry.push_back(replayed_);
  processes_[pid] = std::move(process);
}

void TaskHistory::on_new_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t /*time*/) {
  processes_[pid].threads[tid] = {.start = replayed_};
}

void TaskHistory::on_thread_exit(std::uint32_t pid, std::uint32_t tid) {
  if (const auto process = processes_.find(pid); process != processes_.end()) {
    process->second.threads.erase(tid);
  }
}

void TaskHistory::on_mapping(const abi::MmapRecord& mapping, std::uint64_t /*time*/) {
  auto& pieces = processes_[mapping.pid].pieces;
  Piece piece{.end = mapping.start + mapping.length, .mapping = replayed_};
  if (const auto above = pieces.lower_bound(mapping.start);
      mapping.inode == 0 && above != pieces.begin()) {
    piece.below = std::prev(above)->second.mapping;
  }
  lay_piece(pieces, mapping.start, std::move(piece));
}

void TaskHistory::on_process_end(std::uint32_t pid, std::uint64_t /*time*/) {
  processes_.erase(pid);
}

void TaskHistory::add_all_pids(Pids& pids) const {
  for (const auto& [pid, process] : processes_) {
    pids.insert(pid);
  }
  for (const Held& entry : recent_) {
    pids.insert(entry->id.pid);
  }
}

void TaskHistory::Process::add_entries(std::vector<const Entry*>& entries) const {
  const auto add = [&](const Held& entry) {
    if (entry) {
      entries.push_back(entry.get());
    }
  };
  std::ranges::for_each(ancestry, add);
  for (const auto& [start, piece] : pieces) {
    add(piece.mapping);
    add(piece.below);
  }
  for (const auto& [tid, thread] : threads) {
    add(thread.start);
    add(thread.naming);
    std::ranges::for_each(thread.areas, add);
  }
}

void TaskHistory::write(const Pids& pids, perfdata::Writer& writer) const {
  std::vector<const Entry*> entries;
  Pids needed = pids;
  for (const Held& entry : recent_) {
    entries.push_back(entry.get());
    if (entry->forked_from) {
      needed.insert(*entry->forked_from);
    }
  }
  for (const std::uint32_t pid : needed) {
    if (const auto process = processes_.find(pid); process != processes_.end()) {
      process->second.add_entries(entries);
    }
  }
  for (const Held& entry : kernel_mappings_) {
    entries.push_back(entry.get());
  }
  for (const auto& [cpu, entry] : last_switch_by_cpu_) {
    entries.push_back(entry.get());
  }
  std::ranges::sort(entries, [](const Entry* one, const Entry* other) { return *one < *other; });
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  for (const Entry* const entry : entries) {
    writer.write_records(entry->records.bytes());
  }
}

}  // namespace memprof::capture
