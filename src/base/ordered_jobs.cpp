#include "memprof/base/ordered_jobs.h"

#include <chrono>
#include <utility>

namespace memprof {

OrderedJobs::OrderedJobs(unsigned workers, std::size_t most_pending) : most_pending_(most_pending) {
  for (unsigned worker = 1; worker < workers; ++worker) {
    threads_.emplace_back([this, worker](const std::stop_token& stop) {
      std::unique_lock lock(mutex_);
      while (has_job_.wait(lock, stop, [&] { return !unclaimed_.empty(); }) &&
             !stop.stop_requested()) {
        run_next(worker, lock);
      }
    });
  }
}

void OrderedJobs::run_next(unsigned worker, std::unique_lock<std::mutex>& lock) {
  Job job = std::move(unclaimed_.front());
  unclaimed_.pop_front();
  lock.unlock();
  job(worker);
  job = {};
  lock.lock();
}

void OrderedJobs::add(Job job) {
  pending_.push_back(job.get_future());
  {
    const std::scoped_lock lock(mutex_);
    unclaimed_.push_back(std::move(job));
  }
  has_job_.notify_one();
  end_all_but(most_pending_);
}

void OrderedJobs::end_all_but(std::size_t left) {
  while (!pending_.empty()) {
    if (pending_.front().wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      if (pending_.size() <= left) {
        return;
      }
      if (std::unique_lock lock(mutex_); !unclaimed_.empty()) {
        run_next(0, lock);
        continue;
      }
    }
    std::future<Ending> first = std::move(pending_.front());
    pending_.pop_front();
    first.get()();
  }
}

}  // namespace memprof
