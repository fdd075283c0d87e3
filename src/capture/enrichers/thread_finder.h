#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "memprof/host/host_paths.h"
#include "memprof/host/thread_memory.h"
#include "memprof/perfdata/thread_area.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

// Finds the stack and the thread-local storage of each thread of a sampled process, once, while it
// runs. A thread that sleeps throughout is looked at too, since others may use its stack.
class ThreadFinder final : public TaskListener {
 public:
  explicit ThreadFinder(host::HostPaths paths) : paths_(std::move(paths)) {}

  void add_sample(std::uint32_t pid);
  void on_new_thread(std::uint32_t pid, std::uint32_t tid, std::uint64_t time) override;
  void on_thread_exit(std::uint32_t pid, std::uint32_t tid) override;
  void on_process_end(std::uint32_t pid, std::uint64_t time) override;

  std::vector<perfdata::ThreadArea> look_up();

 private:
  struct Thread {
    std::uint64_t time = 0;
    int tries = 0;
  };

  struct Process {
    bool is_sampled = false;
    std::map<std::uint32_t, Thread> waiting;  // by tid
    std::vector<host::TlsBlock> blocks;
  };

  bool describe(perfdata::ThreadArea thread, Process& process,
                std::vector<perfdata::ThreadArea>& found) const;

  host::HostPaths paths_;
  std::unordered_map<std::uint32_t, Process> processes_;
  std::optional<std::uint32_t> last_sampled_;
};

}  // namespace memprof::capture
