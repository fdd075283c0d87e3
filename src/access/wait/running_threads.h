#pragma once

#include <cstdint>
#include <unordered_map>

namespace memprof::access {

// A bit for each thread, which it shares with every 64th.
using ThreadSet = std::uint64_t;

inline ThreadSet set_of_thread(std::uint32_t tid) { return ThreadSet{1} << tid % 64; }

// The probe's ticks come with the kernel's, on all CPUs at once. So they show which threads ran at
// the same moment.
class RunningThreads {
 public:
  void add_tick(std::uint64_t clock, std::uint32_t tid) {
    by_moment_[clock >> kMomentShift] |= set_of_thread(tid);
  }

  void merge(const RunningThreads& other) {
    for (const auto& [moment, threads] : other.by_moment_) {
      by_moment_[moment] |= threads;
    }
  }

  // Whether one of `rivals` ran beside this thread.
  bool has_rival(std::uint64_t clock, std::uint32_t tid, ThreadSet rivals) const {
    ThreadSet running = 0;
    for (const int step : {-1, 0, 1}) {
      const auto found =
          by_moment_.find((clock >> kMomentShift) + static_cast<std::uint64_t>(step));
      running |= found != by_moment_.end() ? found->second : 0;
    }
    return (running & rivals & ~set_of_thread(tid)) != 0;
  }

 private:
  static constexpr unsigned kMomentShift = 20;  // about 1 ms, which is longer than a burst

  std::unordered_map<std::uint64_t, ThreadSet> by_moment_;
};

}  // namespace memprof::access
