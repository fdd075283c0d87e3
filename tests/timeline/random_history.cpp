#include "timeline/random_history.h"

#include <algorithm>
#include <utility>

namespace memprof::test {
namespace {

constexpr std::uint64_t kPageSize = 4096;

}  // namespace

std::vector<timeline::Change> random_changes(std::mt19937_64& random) {
  const auto task = [&] { return static_cast<std::uint32_t>(1 + random() % kHistoryTasks); };
  std::vector<timeline::Change> changes(10 + random() % 120);
  for (timeline::Change& change : changes) {
    change.time = 1 + random() % kHistoryLength;
    const std::uint32_t pid = task();
    const std::uint32_t other = task();
    const std::uint64_t kind = random() % 16;
    const std::string name = "name" + std::to_string(random() % 8);
    if (kind < 10) {
      const std::uint64_t first = random() % kHistoryPages;
      change.record = abi::MmapRecord{
          .pid = pid,
          .tid = pid,
          .start = kHistoryBase + first * kPageSize,
          .length = (1 + random() % (kind < 2 ? kHistoryPages - first : 4)) * kPageSize,
          .file_offset = random() % 8 * kPageSize,
          .prot = abi::kProtRead | abi::kProtExecute,
          .path = "/missing/" + name};
    } else if (kind < 12) {
      change.record = abi::CommRecord{pid, kind == 10 ? pid : other, name, kind == 10};
    } else if (kind < 15) {
      change.record = abi::TaskRecord{pid, other, pid, other, change.time, random() % 8 == 0};
    } else {
      change.record = abi::TaskRecord{pid, pid, other, pid, change.time};
    }
  }
  return changes;
}

NaiveMachine::NaiveMachine(std::vector<timeline::Change> changes) : changes_(std::move(changes)) {
  std::ranges::stable_sort(changes_, {}, &timeline::Change::time);
}

void NaiveMachine::advance_to(std::uint64_t time) {
  for (; applied_ < changes_.size() && changes_[applied_].time <= time; ++applied_) {
    std::visit([this](const auto& record) { apply(record); }, changes_[applied_].record);
  }
}

std::optional<NaiveMachine::Page> NaiveMachine::page_at(std::uint32_t pid, std::uint64_t address) {
  const auto found = pages_[pid].find(address - address % kPageSize);
  return found != pages_[pid].end() ? std::optional(found->second) : std::nullopt;
}

void NaiveMachine::apply(const abi::MmapRecord& mmap) {
  for (std::uint64_t into = 0; into < mmap.length; into += kPageSize) {
    pages_[mmap.pid][mmap.start + into] = {mmap.path, mmap.file_offset + into};
  }
}

void NaiveMachine::apply(const abi::CommRecord& comm) {
  names_[comm.tid] = comm.name;
  if (comm.exec) {
    pages_[comm.pid].clear();
  }
}

void NaiveMachine::apply(const abi::TaskRecord& fork) {
  names_[fork.tid] = names_[fork.parent_tid];
  if (fork.pid != fork.parent_pid) {
    pages_[fork.pid] = fork.synthesized ? std::map<std::uint64_t, Page>() : pages_[fork.parent_pid];
  }
}

}  // namespace memprof::test
