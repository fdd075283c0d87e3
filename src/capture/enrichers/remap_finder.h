#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "memprof/abi/sample.h"
#include "memprof/host/host_paths.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

// The kernel writes no record for mremap or munmap. So a block that realloc has moved would have
// no name, or that of whatever was there before. This finds such blocks in the maps of the
// processes that are being sampled.
//
// A look is one reading of /proc/PID/maps. It is kept for a few rounds, until every record from
// before it has reached LiveTasks. What those records do not explain then becomes a mapping, dated
// back as far as the look before.
class RemapFinder final : public TaskListener {
 public:
  // `tasks` must outlive this object. MapsSnapshot explains `only_fills_gaps`.
  RemapFinder(LiveTasks& tasks, host::HostPaths paths, bool only_fills_gaps = false);

  // As soon as it has been drained.
  void add_sample(const abi::Sample& sample);
  void on_process_end(std::uint32_t pid, std::uint64_t time) override;
  // Once in each round. `newest_time` is that of all the records so far.
  void look_at_sampled_processes(std::uint64_t newest_time);

  // Both follow the sorter's, and give the records that the kernel did not write.
  std::vector<DatedMapping> end_round();
  std::vector<DatedMapping> finish() { return compare_looks(round_); }

  // To be called before the kernel's records stop. Any thread may.
  void stop_looking() { stopped_ = true; }

  // No mapping that is yet to be given will be older.
  std::uint64_t earliest_date(std::uint64_t newest_time) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Sampled {
    CodeTimes code_times;  // since the last look
    std::uint64_t looked_at = 0;
  };
  struct Look {
    std::uint32_t pid = 0;
    std::uint64_t round = 0;
    MapsSnapshot snapshot;
  };

  std::vector<DatedMapping> compare_looks(std::uint64_t last_round);
  void compare(Look& look);
  void charge(std::chrono::nanoseconds cpu_time);

  LiveTasks& tasks_;
  host::HostPaths paths_;
  bool only_fills_gaps_;
  std::unordered_map<std::uint32_t, Sampled> sampled_;  // by pid
  std::deque<Look> looks_;
  std::vector<DatedMapping> found_;
  std::uint64_t round_ = 0;
  Clock::time_point next_look_at_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace memprof::capture
