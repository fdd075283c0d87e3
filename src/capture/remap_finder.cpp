#include "memprof/capture/remap_finder.h"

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
// Reading more than this many would take longer than a round should.
constexpr std::size_t kMaxFollowedMappings = 1 << 16;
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

RemapFinder::RemapFinder(host::HostPaths paths, bool only_fills_gaps)
    : paths_(std::move(paths)), only_fills_gaps_(only_fills_gaps) {}

void RemapFinder::add_sample(const abi::Sample& sample) {
  newest_ = std::max(newest_, sample.time);
  if (static_cast<std::int32_t>(sample.pid) > 0) {
    std::uint64_t& last = sampled_[sample.pid][sample.ip / kSmallestPage * kSmallestPage];
    last = std::max(last, sample.time);
  }
}

void RemapFinder::add_record(std::uint64_t time, abi::RecordView record) {
  using enum abi::RecordType;
  newest_ = std::max(newest_, time);
  if (const auto type = record.type();
      type == kMmap2 || type == kComm || type == kFork || type == kExit) {
    sorter_.add(time, record);
  }
}

std::vector<DatedMapping> RemapFinder::end_round() {
  ++round_;
  sorter_.end_round([this](std::uint64_t time, abi::RecordView record) { replay(time, record); });
  const std::uint64_t settled = round_ - std::min(round_, kRoundsToSettle);
  std::vector<DatedMapping> found = compare_looks(settled);
  forget_exited(settled);
  look_at_sampled_processes();
  return found;
}

std::vector<DatedMapping> RemapFinder::finish() {
  sorter_.finish([this](std::uint64_t time, abi::RecordView record) { replay(time, record); });
  return compare_looks(round_);
}

std::uint64_t RemapFinder::earliest_date() const {
  return furthest_back_from(looks_.empty() ? newest_ : looks_.front().snapshot.taken_after);
}

// A process is followed only from its start, or from its description, so that all of it is known.
void RemapFinder::replay(std::uint64_t time, abi::RecordView record) {
  if (record.type() == abi::RecordType::kMmap2) {
    const auto mapping = abi::decode_mmap(record);
    if (const auto process = mapping ? processes_.find(mapping->pid) : processes_.end();
        process != processes_.end()) {
      process->second.space.add(time, *mapping);
      if (process->second.space.size() > kMaxFollowedMappings) {
        processes_.erase(process);
      }
    }
  } else if (record.type() == abi::RecordType::kComm) {
    if (const auto comm = abi::decode_comm(record); comm && comm->exec) {
      processes_[comm->pid] = {.born = time};
    }
  } else if (const auto task = abi::decode_task(record); task && task->pid == task->tid) {
    if (record.type() == abi::RecordType::kFork) {
      replay_fork(*task, time);
    } else {
      exits_.push_back({.pid = task->pid, .round = round_, .time = time});
    }
  }
}

void RemapFinder::replay_fork(const abi::TaskRecord& fork, std::uint64_t time) {
  if (fork.synthesized) {
    processes_[fork.pid] = {.born = time};
  } else if (const auto parent = processes_.find(fork.parent_pid); parent != processes_.end()) {
    processes_[fork.pid] = {.space = parent->second.space, .born = time};
  } else {
    processes_.erase(fork.pid);
  }
}

void RemapFinder::look_at_sampled_processes() {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> waiting;
  for (const auto& [pid, code_times] : sampled_) {
    if (const auto process = processes_.find(pid); process != processes_.end()) {
      waiting.emplace_back(process->second.looked_at, pid);
    } else if (sorter_.holds_records()) {
      waiting.emplace_back(0, pid);  // its start may not have been sorted yet
    }
  }
  std::ranges::sort(waiting);  // the longest wait first
  for (const auto& [looked_at, pid] : waiting) {
    if (Clock::now() < next_look_at_) {
      break;
    }
    const auto start = thread_cpu_time();
    MapsSnapshot snapshot{.mappings = host::read_mappings(paths_, static_cast<pid_t>(pid)),
                          .taken_after = newest_,
                          .earliest_date = std::max(looked_at, furthest_back_from(newest_)),
                          .code_times = std::move(sampled_.at(pid)),
                          .only_fills_gaps = only_fills_gaps_};
    charge(thread_cpu_time() - start);
    sampled_.erase(pid);
    if (stopped_) {
      break;
    }
    looks_.push_back({.pid = pid, .round = round_, .snapshot = std::move(snapshot)});
    if (const auto process = processes_.find(pid); process != processes_.end()) {
      process->second.looked_at = newest_;
    }
  }
  // Those that there was no time for keep their turn.
  std::erase_if(sampled_, [this](const auto& entry) { return !processes_.contains(entry.first); });
}

std::vector<DatedMapping> RemapFinder::compare_looks(std::uint64_t last_round) {
  std::vector<DatedMapping> found;
  for (; !looks_.empty() && looks_.front().round <= last_round; looks_.pop_front()) {
    Look& look = looks_.front();
    const auto process = processes_.find(look.pid);
    // After an exec, nothing says which of the two programs was seen.
    if (process == processes_.end() || process->second.born > look.snapshot.taken_after) {
      continue;
    }
    const auto start = thread_cpu_time();
    look.snapshot.earliest_date = std::max(look.snapshot.earliest_date, process->second.born + 1);
    for (DatedMapping& stretch : process->second.space.reconcile(look.snapshot)) {
      stretch.mapping.pid = stretch.mapping.tid = look.pid;
      found.push_back(std::move(stretch));
    }
    if (process->second.space.size() > kMaxFollowedMappings) {
      processes_.erase(process);
    }
    charge(thread_cpu_time() - start);
  }
  return found;
}

void RemapFinder::forget_exited(std::uint64_t last_round) {
  for (; !exits_.empty() && exits_.front().round <= last_round; exits_.pop_front()) {
    const auto process = processes_.find(exits_.front().pid);
    if (process != processes_.end() && process->second.born <= exits_.front().time) {
      processes_.erase(process);
    }
  }
}

void RemapFinder::charge(std::chrono::nanoseconds cpu_time) {
  next_look_at_ =
      std::max(next_look_at_, Clock::now() - kSavedRestForLooks) + kRestPerLook * cpu_time;
}

}  // namespace memprof::capture
