#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "memprof/perfdata/event_set.h"
#include "memprof/perfdata/writer.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

using Pids = std::unordered_set<std::uint32_t>;

// The records of tasks and mappings that a recent sample can need.
//
// Recent records are all kept, as they came. Older ones are replayed in time order, and each
// process holds on to those that still describe it: its fork or exec, those of the ancestors whose
// mappings it inherited, its threads, and the mappings that nothing has covered. A record goes when
// no process holds it. Those that stay keep their times, because an allocation's stack is resolved
// in the process and at the time that it was taken, which may be long ago.
class TaskHistory final : private TaskListener {
 public:
  // `events` must outlive this object. `first_id` is one of the first event's.
  TaskHistory(const perfdata::EventSet& events, std::uint64_t first_id);
  TaskHistory(const TaskHistory&) = delete;
  TaskHistory& operator=(const TaskHistory&) = delete;

  static bool follows(abi::RecordType type);
  // In any order. Gives the record's time.
  std::uint64_t add(abi::RecordView record);
  void add_areas(std::span<const perfdata::ThreadArea> areas);
  // No sample is from before `time`, and no record from before it is still to come.
  void forget_before(std::uint64_t time);

  void add_all_pids(Pids& pids) const;
  // All that explains the samples of these processes.
  void write(const Pids& pids, perfdata::Writer& writer) const;

 private:
  struct Entry {
    abi::SampleId id;
    bool is_area = false;  // it may have come before its thread's fork, which has the same time
    std::uint64_t arrival = 0;
    std::optional<std::uint32_t> forked_from;
    ByteBuffer records;

    abi::RecordView record() const;  // the first
    bool operator<(const Entry& other) const;
  };
  using Held = std::shared_ptr<Entry>;

  struct Piece {
    std::uint64_t end = 0;
    Held mapping;
    Held below;  // by which a reader knows anonymous memory for a library's .bss
  };
  struct Thread {
    Held start;
    Held naming;
    std::string name;
    std::vector<Held> areas;
  };
  struct Process {
    std::vector<Held> ancestry;
    std::map<std::uint64_t, Piece> pieces;
    std::unordered_map<std::uint32_t, Thread> threads;

    void add_entries(std::vector<const Entry*>& entries) const;
  };

  Entry& add_entry(const abi::SampleId& id);
  void replay(const Held& entry);
  void replay_task_record();
  Thread* find_thread(std::uint32_t pid, std::uint32_t tid);

  void on_new_program(std::uint32_t pid, std::optional<std::uint32_t> parent,
                      std::uint64_t time) override;
  void on_new_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time) override;
  void on_thread_exit(std::uint32_t pid, std::uint32_t tid) override;
  void on_mapping(const abi::MmapRecord& mapping, std::uint64_t time) override;
  void on_process_end(std::uint32_t pid, std::uint64_t time) override;

  const perfdata::EventSet& events_;
  std::uint64_t first_id_;
  std::uint64_t arrivals_ = 0;
  std::vector<Held> recent_;

  LiveTasks rules_;
  Held replayed_;  // the entry that the listener is hearing of
  std::unordered_map<std::uint32_t, Process> processes_;
  std::vector<Held> kernel_mappings_;
  std::map<std::uint32_t, Held> last_switch_by_cpu_;
};

}  // namespace memprof::capture
