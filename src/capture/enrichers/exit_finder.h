#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "memprof/abi/task_records.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

// Whether no process has this pid now. False for a number that is no pid.
bool has_vanished(std::uint32_t pid);

// Finds the processes that ended with no record of it: under the probe, any that is killed, and
// under any backend, one whose record was lost. A recording with no end would keep them for ever.
class ExitFinder {
 public:
  // `tasks` must outlive this object.
  explicit ExitFinder(const LiveTasks& tasks) : tasks_(tasks) {}

  // Gives an exit at `newest_time` for each of their threads. A process must be missing at two
  // looks a second apart, by when its last records have come.
  std::vector<abi::TaskRecord> look(std::uint64_t newest_time);

 private:
  const LiveTasks& tasks_;
  std::uint64_t looked_at_ = 0;
  std::map<std::uint32_t, std::uint64_t> missing_;  // when each was born, by pid
};

}  // namespace memprof::capture
