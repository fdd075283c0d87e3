#include "enrichers/thread_finder.h"

#include <algorithm>

namespace memprof::capture {
namespace {

using perfdata::ThreadArea;

// A thread that has only just begun has not set itself up. One that never does is not glibc's.
constexpr int kMostLookUps = 30;
// Each takes some microseconds, in which the rings are not drained.
constexpr std::size_t kMostLookUpsInRound = 1000;
// glibc keeps at least this much beside the blocks, for those of libraries that are loaded later.
constexpr std::uint64_t kSpareTlsBytes = 1664;

}  // namespace

void ThreadFinder::add_sample(std::uint32_t pid) {
  if (last_sampled_ != pid) {
    last_sampled_ = pid;
    processes_[pid].is_sampled = true;
  }
}

void ThreadFinder::on_thread_exit(std::uint32_t pid, std::uint32_t tid) {
  if (const auto process = processes_.find(pid); process != processes_.end()) {
    process->second.waiting.erase(tid);
  }
}

void ThreadFinder::on_process_end(std::uint32_t pid, std::uint64_t /*time*/) {
  processes_.erase(pid);
  last_sampled_.reset();
}

// Records come ring by ring, so a fork may follow the exec that it led to.
void ThreadFinder::on_new_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time) {
  Process& process = processes_[pid];
  if (tid == pid) {
    process.blocks.clear();
  }
  Thread& thread = process.waiting[tid];
  thread = {.time = std::max(thread.time, time)};
}

std::vector<ThreadArea> ThreadFinder::look_up() {
  std::vector<ThreadArea> found;
  std::size_t tried = 0;
  for (auto& [pid, process] : processes_) {
    auto thread = process.waiting.begin();
    while (process.is_sampled && thread != process.waiting.end() && tried++ < kMostLookUpsInRound) {
      const bool is_settled =
          describe({.pid = pid, .tid = thread->first, .time = thread->second.time}, process,
                   found) ||
          ++thread->second.tries == kMostLookUps;
      thread = is_settled ? process.waiting.erase(thread) : std::next(thread);
    }
  }
  return found;
}

bool ThreadFinder::describe(ThreadArea thread, Process& process,
                            std::vector<ThreadArea>& found) const {
  const auto tid = static_cast<pid_t>(thread.tid);
  const std::optional<host::ThreadMemory> memory = host::read_thread_memory(paths_, tid);
  if (memory && process.blocks.empty()) {
    process.blocks = host::read_tls_blocks(paths_, tid, memory->thread_pointer);
  }
  if (!memory || process.blocks.empty()) {
    return false;
  }
  std::uint64_t lowest = memory->thread_pointer;
  const auto add = [&](ThreadArea::Kind kind, const host::TlsBlock& block) {
    thread.kind = kind;
    thread.start = memory->thread_pointer + block.offset;
    thread.size = block.size;
    thread.module_address = block.module_address;
    found.push_back(thread);
  };
  for (const host::TlsBlock& block : process.blocks) {
    add(ThreadArea::Kind::kThreadLocal, block);
    lowest = std::min(lowest, thread.start);
  }
  const bool blocks_are_below = lowest < memory->thread_pointer;
  add(ThreadArea::Kind::kDescriptor, host::thread_descriptor());
  const std::uint64_t stack_end = blocks_are_below ? lowest - kSpareTlsBytes : thread.start;
  if (memory->block_start != 0 && memory->block_start < stack_end) {
    add(ThreadArea::Kind::kStack, {.offset = memory->block_start - memory->thread_pointer,
                                   .size = stack_end - memory->block_start});
  }
  return true;
}

}  // namespace memprof::capture
