#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace memprof {

// Runs jobs on other threads while the caller goes on making more. Each job gives its ending, such
// as writing what it made. Those are called on the caller's thread, in the order of the jobs.
//
// A caller that gets too far ahead runs jobs itself, as worker 0. So neither side sleeps while
// there is work, whichever of them is the slower.
class OrderedJobs {
 public:
  using Ending = std::function<void()>;
  using Job = std::packaged_task<Ending(unsigned worker)>;

  OrderedJobs(unsigned workers, std::size_t most_pending);

  // Both throw what a job or an ending threw. Jobs that have not begun by the time this object is
  // destroyed are dropped.
  void add(Job job);
  void finish() { end_all_but(0); }

 private:
  void run_next(unsigned worker, std::unique_lock<std::mutex>& lock);
  void end_all_but(std::size_t left);

  std::size_t most_pending_;
  std::deque<std::future<Ending>> pending_;
  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::deque<Job> unclaimed_;
  std::vector<std::jthread> threads_;  // last, so that they end while the rest still stands
};

}  // namespace memprof
