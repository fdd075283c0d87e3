#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/task_records.h"
#include "memprof/host/host_paths.h"

// Running tasks, as procfs shows them. A task may end at any moment, and another user's may be
// hidden, so each of these gives nothing where it can read nothing.
namespace memprof::host {

struct TaskStatus {
  pid_t pid = 0;  // of the process that the task is a thread of
  pid_t parent_pid = 0;
  std::string name;
  bool exited = false;  // a zombie
  std::uint64_t resident_bytes = 0;
};

struct LiveProcess {
  pid_t pid = 0;
  pid_t parent_pid = 0;
  std::string name;
  // Both are in units of sysconf(_SC_CLK_TCK).
  std::uint64_t start_time = 0;  // since boot
  std::uint64_t cpu_time = 0;
};

// That unit.
std::uint64_t process_clock_tick_ns();

// Both are in ascending order.
std::vector<pid_t> list_processes(const HostPaths& paths);
std::vector<pid_t> list_threads(const HostPaths& paths, pid_t pid);

std::optional<TaskStatus> read_task_status(const HostPaths& paths, pid_t tid);
// Nothing once its last thread has begun to exit.
std::optional<LiveProcess> read_live_process(const HostPaths& paths, pid_t pid);
// The children of these processes, their children and so on, in order of pid. This process and its
// own are left out.
std::vector<LiveProcess> read_descendants(const HostPaths& paths, std::span<const pid_t> pids);
// Whether an entry of the environment that it had at its exec starts with `prefix`. It waits a
// moment for an exec that is under way.
bool started_with_variable(const HostPaths& paths, pid_t pid, std::string_view prefix);
// The time spent running virtual machines, in units of sysconf(_SC_CLK_TCK): by one thread, and by
// the children that this process has waited for.
std::uint64_t guest_ticks_of_thread(const HostPaths& paths, pid_t tid);
std::uint64_t guest_ticks_of_children(const HostPaths& paths);
// Whether it neither catches, ignores nor blocks a signal below 32. A zombie still tells.
bool takes_default_action(const HostPaths& paths, pid_t pid, int signal_number);
// False for a kernel thread, and from early in a thread's exit.
bool has_memory(const HostPaths& paths, pid_t tid);

// The address space that a thread runs in, named as the kernel's MMAP2 records would name it.
// Their pid and tid are left zero.
std::vector<abi::MmapRecord> read_mappings(const HostPaths& paths, pid_t tid);

// A mapping, with what smaps says of the pages that back it.
struct MappingPages {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t page_size = 0;  // larger than the base size only for hugetlbfs
  std::uint64_t resident_bytes = 0;
  std::uint64_t transparent_huge_bytes = 0;  // part of resident_bytes
  std::uint64_t hugetlb_bytes = 0;           // no part of it
};

// In address order. The kernel walks the page tables for this, and meanwhile the process cannot
// change its mappings: it takes some milliseconds for each resident gigabyte.
std::vector<MappingPages> read_mapping_pages(const HostPaths& paths, pid_t pid);

// The NUMA node that holds each address of a running process. Nothing for a page that is not
// resident, or if the kernel will not say. No page is moved or faulted in.
std::vector<std::optional<std::uint32_t>> page_nodes(const HostPaths& paths, pid_t pid,
                                                     std::span<const std::uint64_t> addresses);

}  // namespace memprof::host
