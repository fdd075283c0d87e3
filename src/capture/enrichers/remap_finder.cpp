#include "enrichers/remap_finder.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "memprof/host/processes.h"

namespace memprof::capture {
namespace {

// A record from just before a look is drained within two rounds, and sorted in one more.
constexpr std::uint64_t kRoundsToSettle = 3;
// In nanoseconds. The further back a block is dated, the likelier that it was not there yet.
constexpr std::uint64_t kLongestBackdating = 500'000'000;
// Each look is paid for by this many times as long without one.
constexpr int kRestPerLook = 100;
// Looks that may come at once, for the many small processes of a build.
constexpr std::chrono::seconds kSavedRestForLooks{1};

// On a busy machine, time by the wall would mostly be that of other programs.
std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::uint64_t furthest_back_from(std::uint64_t time) {
  return time - std::min(time, kLongestBackdating);
}

}  // namespace

RemapFinder::RemapFinder(LiveTasks& tasks, host::HostPaths paths, bool only_fills_gaps)
    : tasks_(tasks), paths_(std::move(paths)), only_fills_gaps_(only_fills_gaps) {}

void RemapFinder::add_sample(const abi::Sample& sample) {
  if (static_cast<std::int32_t>(sample.pid) > 0) {
    std::uint64_t& last =
        sampled_[sample.pid].code_times[sample.ip / kSmallestPage * kSmallestPage];
    last = std::max(last, sample.time);
  }
}

// No record of it is still to come, so its looks need not wait.
void RemapFinder::on_process_end(std::uint32_t pid, std::uint64_t time) {
  const auto is_its_own = [&](const Look& look) {
    return look.pid == pid && look.snapshot.taken_after <= time;
  };
  for (Look& look : looks_) {
    if (is_its_own(look)) {
      compare(look);
    }
  }
  std::erase_if(looks_, is_its_own);
  sampled_.erase(pid);
}

std::vector<DatedMapping> RemapFinder::end_round() {
  return compare_looks(round_ - std::min(round_, kRoundsToSettle));
}

std::uint64_t RemapFinder::earliest_date(std::uint64_t newest_time) const {
  return furthest_back_from(looks_.empty() ? newest_time : looks_.front().snapshot.taken_after);
}

void RemapFinder::look_at_sampled_processes(std::uint64_t newest_time) {
  ++round_;
  std::vector<std::pair<std::uint64_t, std::uint32_t>> waiting;
  for (const auto& [pid, sampled] : sampled_) {
    // The start of one that is unknown may still be in the sorter.
    const LiveTasks::Process* process = tasks_.find(pid);
    if (!sampled.code_times.empty() && (process == nullptr || process->space)) {
      waiting.emplace_back(sampled.looked_at, pid);
    }
  }
  std::ranges::sort(waiting);  // the longest wait first
  for (const auto& [looked_at, pid] : waiting) {
    if (Clock::now() < next_look_at_) {
      break;  // the rest keep their turn
    }
    const auto start = thread_cpu_time();
    MapsSnapshot snapshot{.mappings = host::read_mappings(paths_, static_cast<pid_t>(pid)),
                          .taken_after = newest_time,
                          .earliest_date = std::max(looked_at, furthest_back_from(newest_time)),
                          .code_times = std::move(sampled_.at(pid).code_times),
                          .only_fills_gaps = only_fills_gaps_};
    charge(thread_cpu_time() - start);
    sampled_.at(pid) = {.looked_at = newest_time};
    if (stopped_) {
      break;
    }
    looks_.push_back({.pid = pid, .round = round_, .snapshot = std::move(snapshot)});
  }
}

std::vector<DatedMapping> RemapFinder::compare_looks(std::uint64_t last_round) {
  for (; !looks_.empty() && looks_.front().round <= last_round; looks_.pop_front()) {
    compare(looks_.front());
  }
  return std::exchange(found_, {});
}

void RemapFinder::compare(Look& look) {
  LiveTasks::Process* process = tasks_.find(look.pid);
  if (process == nullptr) {
    sampled_.erase(look.pid);
    return;
  }
  // After an exec, nothing says which of the two programs was seen.
  if (!process->space || process->born > look.snapshot.taken_after) {
    return;
  }
  const auto start = thread_cpu_time();
  look.snapshot.earliest_date = std::max(look.snapshot.earliest_date, process->born + 1);
  for (DatedMapping& stretch : process->space->reconcile(look.snapshot)) {
    stretch.mapping.pid = stretch.mapping.tid = look.pid;
    found_.push_back(std::move(stretch));
  }
  if (process->space->is_too_large()) {
    process->space.reset();
  }
  charge(thread_cpu_time() - start);
}

void RemapFinder::charge(std::chrono::nanoseconds cpu_time) {
  next_look_at_ =
      std::max(next_look_at_, Clock::now() - kSavedRestForLooks) + kRestPerLook * cpu_time;
}

}  // namespace memprof::capture
