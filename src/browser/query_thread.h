#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "memprof/base/descriptor.h"
#include "memprof/base/parallel.h"

namespace memprof::browser {

// Runs work in turn on a thread of its own, so that keys are answered meanwhile. All calls are from
// the thread that reads keys.
class QueryThread {
 public:
  using Result = std::function<void()>;  // what to do on that thread with what the work found
  // It must let through what `progress` throws, and throw nothing else.
  using Work = std::function<Result(const Progress& progress)>;

  QueryThread();
  // It cancels, and waits for the work to notice.
  ~QueryThread();

  void add(Work work, bool can_be_cancelled);
  // No result of that work will be delivered.
  void cancel();
  // Readable while there are results to deliver.
  int wake_fd() const { return wake_.get(); }
  // False if there were none.
  bool deliver_results();
  // "reading samples: 40%"; empty if the work has not said.
  std::string progress_text() const;

  // What `progress` throws. It is no std::exception, so that no handler of failures takes it.
  struct Cancelled {};

 private:
  struct Job {
    Work work;
    Result result;
    bool can_be_cancelled = false;
    std::uint64_t epoch = 0;
  };

  bool is_cancelled(const Job& job) const { return job.can_be_cancelled && job.epoch != epoch_; }
  void run(const std::stop_token& stop);
  void note_progress(std::string_view step, std::uint64_t done, std::uint64_t total);

  Descriptor wake_;
  Progress progress_;
  std::atomic<std::uint64_t> epoch_ = 0;  // cancel() ends one
  Job running_;
  mutable std::mutex mutex_;  // for the next four
  std::condition_variable_any has_job_;
  std::deque<Job> waiting_;
  std::vector<Job> done_;
  std::string progress_text_;
  std::jthread thread_;
};

}  // namespace memprof::browser
