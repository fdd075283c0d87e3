#include "memprof/capture/descendants.h"

#include <set>
#include <utility>

#include "memprof/abi/task_records.h"

namespace memprof::capture {

Descendants::Descendants(host::HostPaths paths, pid_t command)
    : paths_(std::move(paths)),
      command_start_time_(
          host::read_live_process(paths_, command).value_or(host::LiveProcess{}).start_time) {}

void Descendants::add_record(abi::RecordView record) {
  if (record.type() != abi::RecordType::kFork) {
    return;
  }
  if (const auto task = abi::decode_task(record); task && task->pid == task->tid) {
    add_process(static_cast<pid_t>(task->pid));
  }
}

void Descendants::add_process(pid_t pid) {
  if (const auto process = host::read_live_process(paths_, pid)) {
    start_times_[pid] = process->start_time;
  }
  // Waiting until the table has doubled keeps the cost of each fork constant.
  constexpr std::size_t kSlack = 256;
  if (start_times_.size() > 2 * kept_last_time_ + kSlack) {
    forget_ended();
  }
}

void Descendants::add_started_with(std::string_view variable) {
  for (const host::LiveProcess& process : started_since_command()) {
    if (!was_added(process) && host::started_with_variable(paths_, process.pid, variable)) {
      start_times_[process.pid] = process.start_time;
    }
  }
}

std::vector<host::LiveProcess> Descendants::started_since_command() const {
  std::vector<host::LiveProcess> processes;
  for (const pid_t pid : host::list_processes(paths_)) {
    if (auto process = host::read_live_process(paths_, pid);
        process && process->start_time >= command_start_time_) {
      processes.push_back(std::move(*process));
    }
  }
  return processes;
}

bool Descendants::was_added(const host::LiveProcess& process) const {
  const auto found = start_times_.find(process.pid);
  return found != start_times_.end() && found->second == process.start_time;
}

void Descendants::forget_ended() {
  std::erase_if(start_times_, [this](const auto& entry) {
    return !host::read_live_process(paths_, entry.first);
  });
  kept_last_time_ = start_times_.size();
}

std::vector<host::LiveProcess> Descendants::running() const {
  std::vector<host::LiveProcess> younger = started_since_command();
  std::set<pid_t> ours;
  for (const host::LiveProcess& process : younger) {
    if (was_added(process)) {
      ours.insert(process.pid);
    }
  }
  // Nothing reports the children of a program that runs without the agent. Pids wrap around, so a
  // child may come before its parent.
  for (std::size_t known = 0; known != ours.size();) {
    known = ours.size();
    for (const host::LiveProcess& process : younger) {
      if (ours.contains(process.parent_pid)) {
        ours.insert(process.pid);
      }
    }
  }
  std::erase_if(younger, [&](const auto& process) { return !ours.contains(process.pid); });
  return younger;
}

}  // namespace memprof::capture
