#include "query_thread.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"

namespace memprof::browser {

QueryThread::QueryThread()
    : wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      progress_(std::bind_front(&QueryThread::note_progress, this)) {
  if (!wake_) {
    throw file_error("make an eventfd", errno);
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

QueryThread::~QueryThread() { cancel(); }

void QueryThread::add(Work work, bool can_be_cancelled) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back({std::move(work), {}, can_be_cancelled, epoch_});
  has_job_.notify_one();
}

void QueryThread::cancel() { ++epoch_; }

bool QueryThread::deliver_results() {
  eventfd_t count = 0;
  ::eventfd_read(wake_.get(), &count);
  std::unique_lock lock(mutex_);
  const std::vector<Job> done = std::exchange(done_, {});
  lock.unlock();
  for (const Job& job : done) {
    if (!is_cancelled(job)) {
      job.result();
    }
  }
  return !done.empty();
}

std::string QueryThread::progress_text() const {
  const std::scoped_lock lock(mutex_);
  return progress_text_;
}

void QueryThread::note_progress(std::string_view step, std::uint64_t done, std::uint64_t total) {
  if (is_cancelled(running_)) {
    throw Cancelled();
  }
  const std::scoped_lock lock(mutex_);
  progress_text_ =
      total == 0 ? std::string(step) : fmt::format("{}: {}%", step, 100 * done / total);
}

// What cannot be cancelled is done even after a stop.
void QueryThread::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_job_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    running_ = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      running_.result = is_cancelled(running_) ? Result() : running_.work(progress_);
    } catch (const Cancelled&) {
      running_.result = {};
    }
    lock.lock();
    progress_text_.clear();
    done_.push_back(std::exchange(running_, {}));
    ::eventfd_write(wake_.get(), 1);
  }
}

}  // namespace memprof::browser
