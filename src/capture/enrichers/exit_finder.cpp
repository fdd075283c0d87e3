#include "enrichers/exit_finder.h"

#include <cerrno>
#include <csignal>
#include <utility>

namespace memprof::capture {

bool has_vanished(std::uint32_t pid) {
  return static_cast<pid_t>(pid) > 0 && ::kill(static_cast<pid_t>(pid), 0) < 0 && errno == ESRCH;
}

std::vector<abi::TaskRecord> ExitFinder::look(std::uint64_t newest_time) {
  constexpr std::uint64_t kBetweenLooksNs = 1'000'000'000;
  std::vector<abi::TaskRecord> exits;
  if (newest_time - looked_at_ < kBetweenLooksNs) {
    return exits;
  }
  looked_at_ = newest_time;
  const auto missed_before = std::exchange(missing_, {});
  for (const auto& [pid, process] : tasks_.processes()) {
    if (!has_vanished(pid)) {
      continue;
    }
    if (const auto before = missed_before.find(pid);
        before == missed_before.end() || before->second != process.born) {
      missing_[pid] = process.born;
      continue;
    }
    for (const std::uint32_t tid : process.threads) {
      exits.push_back({.pid = pid, .tid = tid, .time = newest_time});
    }
  }
  return exits;
}

}  // namespace memprof::capture
