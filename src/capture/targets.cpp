#include "memprof/capture/targets.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/host/processes.h"

namespace memprof::capture {
namespace {

template <typename T>
std::vector<T> sorted_set(std::vector<T> values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

pid_t process_of(const host::HostPaths& paths, pid_t tid, std::string_view kind) {
  const auto status = host::read_task_status(paths, tid);
  if (!status) {
    throw Error(fmt::format("there is no {} {}", kind, tid),
                "check the number with 'ps -eL'; inside a container, use the container's own");
  }
  return status->pid;
}

Error already_exited(std::string_view kind, pid_t id) {
  return {fmt::format("{} {} has exited", kind, id), "name one that is running"};
}

}  // namespace

Targets::Targets(Kind kind, host::HostPaths paths, std::vector<pid_t> pids)
    : kind_(kind),
      paths_(std::move(paths)),
      pids_(sorted_set(std::move(pids))),
      first_pids_(pids_) {}

Targets Targets::launched(const host::HostPaths& paths, pid_t pid) {
  return {Kind::kLaunched, paths, {pid}};
}

Targets Targets::cpu_wide(const host::HostPaths& paths) { return {Kind::kCpuWide, paths, {}}; }

Targets Targets::attached(const host::HostPaths& paths, std::vector<pid_t> pids,
                          std::vector<pid_t> tids, bool with_children) {
  Targets targets(Kind::kAttached, paths, std::move(pids));
  targets.with_children_ = with_children;
  targets.first_pids_ = targets.followed_pids();
  for (const pid_t pid : targets.pids_) {
    if (const pid_t process = process_of(paths, pid, "process"); process != pid) {
      throw Error(
          fmt::format("{} is a thread of process {}", pid, process),
          fmt::format("use -p {} for the process, or --tid {} for the thread", process, pid));
    }
    if (!targets.process_runs(pid)) {
      throw already_exited("process", pid);
    }
  }
  for (const pid_t tid : sorted_set(std::move(tids))) {
    const pid_t process = process_of(paths, tid, "thread");
    if (!targets.thread_runs(tid)) {
      throw already_exited("thread", tid);
    }
    if (!std::ranges::binary_search(targets.first_pids_, process)) {
      targets.tids_.push_back(tid);
      targets.watched_pids_.push_back(process);
    }
  }
  targets.watched_pids_ = sorted_set(std::move(targets.watched_pids_));
  return targets;
}

std::vector<pid_t> Targets::followed_pids() const {
  std::vector<pid_t> pids = pids_;
  if (with_children_) {
    for (const host::LiveProcess& child : host::read_descendants(paths_, pids_)) {
      pids.push_back(child.pid);
    }
  }
  return sorted_set(std::move(pids));
}

std::vector<EventSite> Targets::sites() const {
  if (kind_ != Kind::kAttached) {
    return {EventSite{.tid = kind_ == Kind::kLaunched ? pids_.front() : -1}};
  }
  std::vector<EventSite> sites;
  const auto add = [&sites](const std::vector<pid_t>& tids, EventSite::Reach reach) {
    for (const pid_t tid : tids) {
      sites.push_back({.tid = tid, .reach = reach});
    }
  };
  for (const pid_t pid : followed_pids()) {
    add(host::list_threads(paths_, pid), EventSite::Reach::kFollowed);
  }
  for (const pid_t pid : watched_pids_) {
    add(host::list_threads(paths_, pid), EventSite::Reach::kWatched);
  }
  add(tids_, EventSite::Reach::kAlone);
  return sorted_set(std::move(sites));
}

std::vector<pid_t> Targets::running_processes() const {
  if (kind_ != Kind::kAttached) {
    return kind_ == Kind::kCpuWide ? host::list_processes(paths_) : std::vector<pid_t>{};
  }
  std::vector<pid_t> processes = followed_pids();
  processes.insert(processes.end(), watched_pids_.begin(), watched_pids_.end());
  return processes;
}

bool Targets::have_exited() const {
  return std::ranges::none_of(first_pids_, [this](pid_t pid) { return process_runs(pid); }) &&
         std::ranges::none_of(tids_, [this](pid_t tid) { return thread_runs(tid); });
}

bool Targets::any_is_intact() const {
  return std::ranges::any_of(pids_, [this](pid_t pid) { return host::has_memory(paths_, pid); });
}

bool Targets::thread_runs(pid_t tid) const {
  const auto status = host::read_task_status(paths_, tid);
  return status && !status->exited;
}

// A process outlives its first thread if that one calls pthread_exit.
bool Targets::process_runs(pid_t pid) const {
  return thread_runs(pid) || std::ranges::any_of(host::list_threads(paths_, pid),
                                                 [this](pid_t tid) { return thread_runs(tid); });
}

}  // namespace memprof::capture
