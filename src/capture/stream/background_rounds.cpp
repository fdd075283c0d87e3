#include "stream/background_rounds.h"

#include <chrono>
#include <utility>

namespace memprof::capture {

BackgroundRounds::BackgroundRounds(Process process, std::size_t max_backlog_bytes)
    : process_(std::move(process)), max_backlog_bytes_(max_backlog_bytes) {}

void BackgroundRounds::add_trace(const abi::AuxtraceRecord& header, RingBytes bytes) {
  Trace& trace = backlog_.traces.emplace_back(Trace{.header = header});
  trace.bytes.append(bytes.first);
  trace.bytes.append(bytes.second);
  backlog_.trace_bytes += bytes.size();
}

void BackgroundRounds::end_round() {
  const bool busy =
      running_.valid() && running_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
  if (busy && backlog_.records.size() + backlog_.trace_bytes < max_backlog_bytes_) {
    return;
  }
  wait();
  running_ = std::async(std::launch::async, [this, backlog = std::exchange(backlog_, {})] {
    process_(backlog.records.bytes(), backlog.traces);
  });
}

void BackgroundRounds::catch_up() {
  wait();
  const Backlog backlog = std::exchange(backlog_, {});
  process_(backlog.records.bytes(), backlog.traces);
}

void BackgroundRounds::wait() {
  if (running_.valid()) {
    running_.get();
  }
}

}  // namespace memprof::capture
