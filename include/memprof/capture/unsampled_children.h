#pragma once

#include <sys/types.h>

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "memprof/host/processes.h"

namespace memprof::capture {

// The processes that descended from the targets before memprof attached, and so inherited no event.
// In a server that forks ahead, they do all the work.
class UnsampledChildren {
 public:
  struct Busy {
    pid_t pid = 0;
    std::string name;
    std::chrono::nanoseconds cpu_time{};
  };

  UnsampledChildren(host::HostPaths paths, std::span<const pid_t> pids);

  // A child's CPU time goes when it does, so call this now and then. It seldom does anything.
  void watch();
  // Those that have used a CPU for more than housekeeping since the start, the busiest first.
  std::vector<Busy> busy();

 private:
  using Clock = std::chrono::steady_clock;

  struct Child {
    host::LiveProcess at_start;
    host::LiveProcess latest;
  };

  void read_again();

  host::HostPaths paths_;
  std::vector<Child> children_;
  Clock::time_point started_at_ = Clock::now();
  Clock::time_point next_reading_ = started_at_;
};

}  // namespace memprof::capture
