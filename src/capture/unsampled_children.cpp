#include "memprof/capture/unsampled_children.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace memprof::capture {

UnsampledChildren::UnsampledChildren(host::HostPaths paths, std::span<const pid_t> pids)
    : paths_(std::move(paths)) {
  for (const host::LiveProcess& child : host::read_descendants(paths_, pids)) {
    children_.push_back({child, child});
  }
}

void UnsampledChildren::read_again() {
  for (Child& child : children_) {
    if (auto now = host::read_live_process(paths_, child.at_start.pid);
        now && now->start_time == child.at_start.start_time) {
      child.latest = std::move(*now);
    }
  }
}

void UnsampledChildren::watch() {
  // About a hundred times what the reading takes.
  constexpr std::chrono::milliseconds kRestPerChild{2};
  if (Clock::now() >= next_reading_) {
    read_again();
    next_reading_ = Clock::now() + kRestPerChild * std::ssize(children_);
  }
}

std::vector<UnsampledChildren::Busy> UnsampledChildren::busy() {
  // The kernel counts in steps, and one step may be a moment's work.
  constexpr std::uint64_t kFewestSteps = 2;
  constexpr int kIdleShare = 100;
  read_again();
  const auto least = (Clock::now() - started_at_) / kIdleShare;
  std::vector<Busy> busy;
  for (const auto& [at_start, latest] : children_) {
    const std::uint64_t steps = latest.cpu_time - std::min(at_start.cpu_time, latest.cpu_time);
    const std::chrono::nanoseconds used(steps * host::process_clock_tick_ns());
    if (steps >= kFewestSteps && used >= least) {
      busy.push_back({latest.pid, latest.name, used});
    }
  }
  std::ranges::stable_sort(busy, std::greater(), &Busy::cpu_time);
  return busy;
}

}  // namespace memprof::capture
