#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "memprof/abi/sample.h"
#include "memprof/host/host_paths.h"
#include "memprof/host/processes.h"
#include "memprof/perfdata/notes.h"
#include "stream/live_tasks.h"

namespace memprof::capture {

inline constexpr std::size_t kMaxFoundPages = 1 << 20;
// Above this, reading smaps would keep the process from changing its mappings for too long.
inline constexpr std::uint64_t kMaxResidentBytesForPageSizes = std::uint64_t{8} << 30;

// The size of the page at `address` in `mapping`. Zero if smaps' totals leave it open.
std::uint64_t page_size_at(const host::MappingPages& mapping, std::uint64_t address,
                           std::uint64_t huge_page_size);

// Finds the NUMA node and the size of each sampled page, once, while its process still runs.
class PageFinder final : public TaskListener {
 public:
  // `only_node` is set on a machine that has just one.
  PageFinder(host::HostPaths paths, std::optional<std::uint32_t> only_node);

  void add(const abi::Sample& sample);
  void on_new_program(std::uint32_t pid, std::optional<std::uint32_t> parent,
                      std::uint64_t time) override;
  void on_mapping(const abi::MmapRecord& mapping, std::uint64_t time) override;
  void on_process_end(std::uint32_t pid, std::uint64_t time) override;

  // Pages may be kept for a later call, so that reading smaps takes a small share of the time.
  std::vector<perfdata::PageFacts> look_up();
  std::vector<perfdata::PageFacts> look_up_all();
  // Each page will be looked up again at its next sample.
  void forget_pages();

 private:
  using Clock = std::chrono::steady_clock;

  struct Process {
    std::unordered_set<std::uint64_t> seen;
    std::vector<perfdata::PageFacts> waiting;
    std::vector<host::MappingPages> mappings;
    Clock::time_point mappings_read_at;
    bool has_ended = false;
  };

  bool sizes_are_known(const Process& process) const;
  void read_sizes(std::uint32_t pid, Process& process);
  void settle(std::uint32_t pid, Process& process, std::vector<perfdata::PageFacts>& found) const;

  host::HostPaths paths_;
  std::optional<std::uint32_t> only_node_;
  std::uint64_t huge_page_size_;
  std::map<std::uint32_t, Process> processes_;
  std::size_t page_count_ = 0;
  Clock::time_point next_read_at_;
};

}  // namespace memprof::capture
