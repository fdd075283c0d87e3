#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "memprof/abi/sample.h"
#include "memprof/capture/recorded_space.h"
#include "memprof/capture/round_sorter.h"
#include "memprof/host/host_paths.h"

namespace memprof::capture {

// The kernel writes no record for mremap or munmap. So a block that realloc has moved would have
// no name, or that of whatever was there before. This finds such blocks in the maps of the
// processes that are being sampled. Records may be added in any order within a round.
class RemapFinder {
 public:
  explicit RemapFinder(host::HostPaths paths, bool only_fills_gaps = false);

  void add_sample(const abi::Sample& sample);
  void add_record(std::uint64_t time, abi::RecordView record);

  // Both give the records that the kernel did not write.
  std::vector<DatedMapping> end_round();
  std::vector<DatedMapping> finish();

  // To be called before the kernel's records stop. Any thread may.
  void stop_looking() { stopped_ = true; }

  std::uint64_t newest_time() const { return newest_; }
  // No mapping that is yet to be given will be older.
  std::uint64_t earliest_date() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Process {
    RecordedSpace space;
    std::uint64_t born = 0;
    std::uint64_t looked_at = 0;
  };
  struct Look {
    std::uint32_t pid = 0;
    std::uint64_t round = 0;
    MapsSnapshot snapshot;
  };
  struct Exit {
    std::uint32_t pid = 0;
    std::uint64_t round = 0;
    std::uint64_t time = 0;
  };

  void replay(std::uint64_t time, abi::RecordView record);
  void replay_fork(const abi::TaskRecord& fork, std::uint64_t time);
  void look_at_sampled_processes();
  std::vector<DatedMapping> compare_looks(std::uint64_t last_round);
  void forget_exited(std::uint64_t last_round);
  void charge(std::chrono::nanoseconds cpu_time);

  host::HostPaths paths_;
  bool only_fills_gaps_;
  RoundSorter sorter_;
  std::unordered_map<std::uint32_t, Process> processes_;
  std::unordered_map<std::uint32_t, CodeTimes> sampled_;  // by pid, since its last look
  std::deque<Look> looks_;
  std::deque<Exit> exits_;
  std::uint64_t round_ = 0;
  std::uint64_t newest_ = 0;
  Clock::time_point next_look_at_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace memprof::capture
