#include "memprof/capture/background_rounds.h"

#include <chrono>
#include <utility>

namespace memprof::capture {

BackgroundRounds::BackgroundRounds(Process process, std::size_t max_backlog_bytes)
    : process_(std::move(process)), max_backlog_bytes_(max_backlog_bytes) {}

void BackgroundRounds::end_round() {
  const bool busy =
      running_.valid() && running_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
  if (busy && backlog_.size() < max_backlog_bytes_) {
    return;
  }
  wait();
  running_ = std::async(std::launch::async, [this, records = std::exchange(backlog_, {})] {
    process_(records.bytes());
  });
}

void BackgroundRounds::catch_up() {
  wait();
  process_(std::exchange(backlog_, {}).bytes());
}

void BackgroundRounds::wait() {
  if (running_.valid()) {
    running_.get();
  }
}

}  // namespace memprof::capture
