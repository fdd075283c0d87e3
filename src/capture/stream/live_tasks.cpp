#include "stream/live_tasks.h"

#include <utility>

#include "stream/pieces.h"

namespace memprof::capture {

LiveTasks::Process* LiveTasks::find(std::uint32_t pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

ExecutableMapping* LiveTasks::find_code(std::uint32_t pid, std::uint64_t address) {
  const Process* process = find(pid);
  const CodePiece* piece = process == nullptr ? nullptr : piece_at(process->code, address);
  return piece == nullptr ? nullptr : piece->mapping.get();
}

template <typename Call>
void LiveTasks::tell(Order order, Call call) const {
  for (const auto& [listener, wanted] : listeners_) {
    if (wanted == order) {
      call(*listener);
    }
  }
}

void LiveTasks::follow(const DecodedRecord& record, Order order) {
  const std::uint64_t time = record.id.time;
  if (const auto* mapping = std::get_if<abi::MmapRecord>(&record.body)) {
    add_mapping(*mapping, time, order);
  } else if (const auto* comm = std::get_if<abi::CommRecord>(&record.body)) {
    if (comm->exec) {
      start_program(comm->pid, std::nullopt, time, order);
      start_thread(comm->pid, comm->tid, time, order);
    } else if (order == Order::kByTime) {
      processes_[comm->pid].threads.insert(comm->tid);  // its fork may have been lost
    }
  } else if (const auto* task = std::get_if<abi::TaskRecord>(&record.body)) {
    if (record.raw.type() == abi::RecordType::kExit) {
      end_thread(task->pid, task->tid, time, order);
      return;
    }
    if (task->pid == task->tid) {
      const auto parent = task->synthesized ? std::nullopt : std::optional(task->parent_pid);
      start_program(task->pid, parent, time, order);
    }
    start_thread(task->pid, task->tid, time, order);
  }
}

void LiveTasks::start_program(std::uint32_t pid, std::optional<std::uint32_t> parent,
                              std::uint64_t time, Order order) {
  if (order == Order::kByTime) {
    Process process{.born = time};
    if (!parent) {
      process.space.emplace();
    } else if (const Process* original = find(*parent)) {
      process.code = original->code;
      process.space = original->space;
    }
    processes_[pid] = std::move(process);
  }
  tell(order, [&](TaskListener& listener) { listener.on_new_program(pid, parent, time); });
}

void LiveTasks::start_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time,
                             Order order) {
  if (order == Order::kByTime) {
    processes_[pid].threads.insert(tid);
  }
  tell(order, [&](TaskListener& listener) { listener.on_new_thread(pid, tid, time); });
}

void LiveTasks::end_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time, Order order) {
  tell(order, [&](TaskListener& listener) { listener.on_thread_exit(pid, tid); });
  Process* process = order == Order::kByTime ? find(pid) : nullptr;
  if (process != nullptr && process->threads.erase(tid) != 0 && process->threads.empty()) {
    for (const auto& [listener, wanted] : listeners_) {
      listener->on_process_end(pid, time);
    }
    processes_.erase(pid);
  }
}

void LiveTasks::add_mapping(const abi::MmapRecord& mapping, std::uint64_t time, Order order) {
  const std::uint64_t end = mapping.start + mapping.length;
  if (mapping.mode != abi::CpuMode::kUser || end <= mapping.start) {
    return;
  }
  tell(order, [&](TaskListener& listener) { listener.on_mapping(mapping, time); });
  if (order != Order::kByTime) {
    return;
  }
  // Data need not cover code: none runs there until a new record makes it executable.
  if (mapping.executable()) {
    lay_piece(processes_[mapping.pid].code, mapping.start,
              {end, std::make_shared<ExecutableMapping>(ExecutableMapping{.record = mapping})});
  }
  if (Process* process = find(mapping.pid); process != nullptr && process->space) {
    process->space->add(time, mapping);
    if (process->space->is_too_large()) {
      process->space.reset();
    }
  }
}

}  // namespace memprof::capture
