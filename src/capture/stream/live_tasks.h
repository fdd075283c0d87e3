#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "stream/decoded_record.h"
#include "stream/recorded_space.h"

namespace memprof::capture {

class MappedCode;

// One executable mapping as it was reported. Forked processes share it.
struct ExecutableMapping {
  abi::MmapRecord record;
  // Looked for at the first sample, and null if that failed.
  std::optional<std::shared_ptr<MappedCode>> code;
};

// An enricher that keeps something of its own for each task.
class TaskListener {
 public:
  virtual ~TaskListener() = default;

  // The pid has a new address space: a copy of its parent's after a fork, or else an empty one.
  virtual void on_new_program(std::uint32_t /*pid*/, std::optional<std::uint32_t> /*parent*/,
                              std::uint64_t /*time*/) {}
  // Also for a new program's first thread.
  virtual void on_new_thread(std::uint32_t /*pid*/, std::uint32_t /*tid*/, std::uint64_t /*time*/) {
  }
  virtual void on_thread_exit(std::uint32_t /*pid*/, std::uint32_t /*tid*/) {}
  virtual void on_mapping(const abi::MmapRecord& /*mapping*/, std::uint64_t /*time*/) {}
  // Always in time order, while LiveTasks still has the process.
  virtual void on_process_end(std::uint32_t /*pid*/, std::uint64_t /*time*/) {}
};

// The recorded processes, as of the last record that left the sorter. The rules:
//
// - A fork of a process starts with its parent's mappings. An exec starts with none, and so does
//   the description of a process that was already running. Threads share.
// - Any of those replaces whatever had the pid, since an exit may go unreported.
// - A mapping lasts until another covers it: the kernel reports no munmap.
// - A process ends with its last thread, which need not be its first.
//
// The sorter holds a record for a round, in which a short-lived thread may come and go. So a
// listener that cannot wait hears of each record as it is drained, and must allow for any order.
class LiveTasks {
 public:
  enum class Order : std::uint8_t { kAsDrained, kByTime };

  // The part of an executable mapping that no later one has replaced.
  struct CodePiece {
    std::uint64_t end = 0;
    std::shared_ptr<ExecutableMapping> mapping;
  };
  struct Process {
    std::uint64_t born = 0;  // its fork or last exec
    std::unordered_set<std::uint32_t> threads;
    std::map<std::uint64_t, CodePiece> code;  // by start
    // All its mappings. Absent if its start was missed, or if they are too many to follow.
    std::optional<RecordedSpace> space;
  };

  // `listener` must outlive the last record.
  void subscribe(TaskListener& listener, Order order) { listeners_.emplace_back(&listener, order); }

  // Each record is given to both: first as it is drained, then in time order.
  void announce(const DecodedRecord& record) { follow(record, Order::kAsDrained); }
  void apply(const DecodedRecord& record) { follow(record, Order::kByTime); }

  const std::unordered_map<std::uint32_t, Process>& processes() const { return processes_; }
  // Null if there is none. Valid until the next apply().
  Process* find(std::uint32_t pid);
  ExecutableMapping* find_code(std::uint32_t pid, std::uint64_t address);

 private:
  void follow(const DecodedRecord& record, Order order);
  template <typename Call>
  void tell(Order order, Call call) const;
  void start_program(std::uint32_t pid, std::optional<std::uint32_t> parent, std::uint64_t time,
                     Order order);
  void start_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time, Order order);
  void end_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time, Order order);
  void add_mapping(const abi::MmapRecord& mapping, std::uint64_t time, Order order);

  std::unordered_map<std::uint32_t, Process> processes_;
  std::vector<std::pair<TaskListener*, Order>> listeners_;
};

}  // namespace memprof::capture
