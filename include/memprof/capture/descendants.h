#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "memprof/abi/record.h"
#include "memprof/host/processes.h"

namespace memprof::capture {

// The processes that a launched command has started, to tell which of them outlive it. An orphan
// gets another parent, so procfs alone cannot say, and the records of forks do. Those of exits
// cannot be relied on: an agent that is killed sends none. So procfs is asked who still runs, and a
// start time tells a process from a later one with its pid.
class Descendants {
 public:
  // `command` has not been reaped.
  Descendants(host::HostPaths paths, pid_t command);

  // Takes any record, in any order, soon after it was written.
  void add_record(abi::RecordView record);
  void add_process(pid_t pid);
  // Adds each process that had an entry with this start in its environment at its exec.
  void add_started_with(std::string_view variable);

  // Of those added and their own descendants, in order of pid.
  std::vector<host::LiveProcess> running() const;

 private:
  std::vector<host::LiveProcess> started_since_command() const;
  bool was_added(const host::LiveProcess& process) const;
  void forget_ended();

  host::HostPaths paths_;
  std::uint64_t command_start_time_;
  std::unordered_map<pid_t, std::uint64_t> start_times_;
  std::size_t kept_last_time_ = 0;
};

}  // namespace memprof::capture
