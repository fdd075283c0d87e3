#include "memprof/host/processes.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <map>
#include <string_view>
#include <thread>

#include "memprof/base/text.h"
#include "memprof/host/system_files.h"

namespace memprof::host {
namespace {

// A million mappings, which is what databases raise vm.max_map_count to.
constexpr std::size_t kMaxMapsBytes = 256 << 20;

std::string read_task_file(const HostPaths& paths, pid_t tid, std::string_view name) {
  return read_text(paths.proc() / std::to_string(tid) / name, kMaxMapsBytes).value_or("");
}

std::vector<pid_t> pids_in(const std::filesystem::path& folder) {
  const std::vector<std::uint64_t> numbers = numbered_entries("", folder);
  return {numbers.begin(), numbers.end()};
}

// Removes the text up to `separator` from `rest`, and gives it.
std::string_view take_field(std::string_view& rest, char separator) {
  const std::string_view field = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

// "  12 kB" or "12", as 12.
std::uint64_t leading_number(std::string_view text) {
  text = trim(text);
  return parse_unsigned(take_field(text, ' ')).value_or(0);
}

// "55d0c0a00000-55d0c0a21000 r-xp 00002000 08:01 131 /usr/bin/a program"
std::optional<abi::MmapRecord> parse_maps_line(std::string_view line) {
  const auto start = parse_hex(take_field(line, '-'));
  const auto end = parse_hex(take_field(line, ' '));
  const std::string_view access = take_field(line, ' ');
  const auto offset = parse_hex(take_field(line, ' '));
  const auto major = parse_hex(take_field(line, ':'));
  const auto minor = parse_hex(take_field(line, ' '));
  const auto inode = parse_unsigned(take_field(line, ' '));
  if (!start || !end || access.size() != 4 || !offset || !major || !minor || !inode) {
    return std::nullopt;
  }
  const std::string_view path = trim(line).substr(0, PATH_MAX);
  return abi::MmapRecord{.start = *start,
                         .length = *end - *start,
                         .file_offset = *offset,
                         .major = static_cast<std::uint32_t>(*major),
                         .minor = static_cast<std::uint32_t>(*minor),
                         .inode = *inode,
                         .prot = (access[0] == 'r' ? abi::kProtRead : 0) |
                                 (access[1] == 'w' ? abi::kProtWrite : 0) |
                                 (access[2] == 'x' ? abi::kProtExecute : 0),
                         .flags = access[3] == 's' ? abi::kMapShared : abi::kMapPrivate,
                         .path = std::string(path.empty() ? "//anon" : path)};
}

void read_smaps_field(std::string_view line, MappingPages& mapping) {
  const std::string_view key = take_field(line, ':');
  if (key == "KernelPageSize") {
    mapping.page_size = 1024 * leading_number(line);
  } else if (key == "Rss") {
    mapping.resident_bytes = 1024 * leading_number(line);
  } else if (key == "AnonHugePages" || key == "ShmemPmdMapped" || key == "FilePmdMapped") {
    mapping.transparent_huge_bytes += 1024 * leading_number(line);
  } else if (key.ends_with("_Hugetlb")) {
    mapping.hugetlb_bytes += 1024 * leading_number(line);
  }
}

constexpr std::uint64_t kExitingFlag = 0x4;  // PF_EXITING, which a zombie has too
constexpr std::uint64_t kKernelThreadFlag = 0x200000;

// "12 (any name) S 1 ...". Every number of a process that is gone is zero.
class StatLine {
 public:
  // As proc(5) numbers them.
  enum Field : std::uint8_t {
    kState = 3,
    kParent = 4,
    kFlags = 9,
    kUserTime = 14,
    kSystemTime = 15,
    kThreads = 20,
    kStartTime = 22,
    kBlockedSignals = 32,
    kIgnoredSignals = 33,
    kCaughtSignals = 34,
    kGuestTime = 43,
    kChildrensGuestTime = 44,
    kEnvironmentStart = 50,
    kEnvironmentEnd = 51
  };

  StatLine(const HostPaths& paths, pid_t pid) : StatLine(read_task_file(paths, pid, "stat")) {}
  explicit StatLine(const std::string& text) {
    const std::size_t name_start = text.find('(') + 1;
    const std::size_t name_end = text.rfind(')');
    name_ = text.substr(name_start, name_end - name_start);
    for (const std::string_view field : split(std::string_view(text).substr(name_end + 1), ' ')) {
      numbers_.push_back(leading_number(field));
    }
  }

  const std::string& name() const { return name_; }
  std::uint64_t number(Field field) const {
    const auto index = static_cast<std::size_t>(field - kState);
    return index < numbers_.size() ? numbers_[index] : 0;
  }

 private:
  std::string name_;
  std::vector<std::uint64_t> numbers_;
};

// For good, and not only during an exec.
bool lacks_environment(const HostPaths& paths, pid_t pid) {
  const StatLine stat(paths, pid);
  const std::uint64_t end = stat.number(StatLine::kEnvironmentEnd);
  return (stat.number(StatLine::kFlags) & (kExitingFlag | kKernelThreadFlag)) != 0 ||
         (end != 0 && end == stat.number(StatLine::kEnvironmentStart));
}

}  // namespace

std::vector<pid_t> list_processes(const HostPaths& paths) { return pids_in(paths.proc()); }

std::vector<pid_t> list_threads(const HostPaths& paths, pid_t pid) {
  return pids_in(paths.proc() / std::to_string(pid) / "task");
}

std::optional<TaskStatus> read_task_status(const HostPaths& paths, pid_t tid) {
  const std::string text = read_task_file(paths, tid, "status");
  TaskStatus status;
  for (std::string_view line : split(text, '\n')) {
    const std::string_view key = take_field(line, ':');
    if (key == "Name") {
      status.name = trim(line);
    } else if (key == "State") {
      status.exited = trim(line).starts_with('Z') || trim(line).starts_with('X');
    } else if (key == "Tgid") {
      status.pid = static_cast<pid_t>(leading_number(line));
    } else if (key == "PPid") {
      status.parent_pid = static_cast<pid_t>(leading_number(line));
    } else if (key == "VmRSS") {
      status.resident_bytes = 1024 * leading_number(line);
    }
  }
  return status.pid == 0 ? std::nullopt : std::optional(status);
}

std::optional<LiveProcess> read_live_process(const HostPaths& paths, pid_t pid) {
  const StatLine stat(paths, pid);
  const std::uint64_t threads = stat.number(StatLine::kThreads);
  // The flags are those of the first thread, which the others may outlive.
  if (threads == 0 || (threads == 1 && (stat.number(StatLine::kFlags) & kExitingFlag) != 0)) {
    return std::nullopt;
  }
  return LiveProcess{
      .pid = pid,
      .parent_pid = static_cast<pid_t>(stat.number(StatLine::kParent)),
      .name = stat.name(),
      .start_time = stat.number(StatLine::kStartTime),
      .cpu_time = stat.number(StatLine::kUserTime) + stat.number(StatLine::kSystemTime)};
}

std::uint64_t process_clock_tick_ns() {
  return static_cast<std::uint64_t>(1'000'000'000 / ::sysconf(_SC_CLK_TCK));
}

std::vector<LiveProcess> read_descendants(const HostPaths& paths, std::span<const pid_t> pids) {
  std::multimap<pid_t, LiveProcess> by_parent;
  for (const pid_t pid : list_processes(paths)) {
    if (auto process = read_live_process(paths, pid);
        process && pid != ::getpid() && std::ranges::count(pids, pid) == 0) {
      by_parent.emplace(process->parent_pid, std::move(*process));
    }
  }
  std::vector<LiveProcess> found;
  for (std::vector<pid_t> parents(pids.begin(), pids.end()); !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (auto child = by_parent.extract(parent)) {
      parents.push_back(child.mapped().pid);
      found.push_back(std::move(child.mapped()));
    }
  }
  std::ranges::sort(found, {}, &LiveProcess::pid);
  return found;
}

bool started_with_variable(const HostPaths& paths, pid_t pid, std::string_view prefix) {
  constexpr int kMostMilliseconds = 200;
  const auto file = paths.proc() / std::to_string(pid) / "environ";
  std::optional<std::string> text = read_text(file);
  // In the middle of an exec, the old environment is gone and the new one is not there yet.
  for (int waited = 0; text == "" && waited < kMostMilliseconds && !lacks_environment(paths, pid);
       ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    text = read_text(file);
  }
  return text && std::ranges::any_of(split(*text, '\0'), [&](std::string_view entry) {
           return entry.starts_with(prefix);
         });
}

std::uint64_t guest_ticks_of_thread(const HostPaths& paths, pid_t tid) {
  return StatLine(read_task_file(paths, tid, "task/" + std::to_string(tid) + "/stat"))
      .number(StatLine::kGuestTime);
}

std::uint64_t guest_ticks_of_children(const HostPaths& paths) {
  return StatLine(read_text(paths.proc() / "self/stat").value_or(""))
      .number(StatLine::kChildrensGuestTime);
}

bool takes_default_action(const HostPaths& paths, pid_t pid, int signal_number) {
  const StatLine stat(paths, pid);
  const std::uint64_t others = stat.number(StatLine::kBlockedSignals) |
                               stat.number(StatLine::kIgnoredSignals) |
                               stat.number(StatLine::kCaughtSignals);
  return stat.number(StatLine::kThreads) != 0 && (others >> (signal_number - 1) & 1) == 0;
}

bool has_memory(const HostPaths& paths, pid_t tid) {
  return read_task_status(paths, tid).value_or(TaskStatus{}).resident_bytes > 0;
}

std::vector<abi::MmapRecord> read_mappings(const HostPaths& paths, pid_t tid) {
  const std::string text = read_task_file(paths, tid, "maps");
  std::vector<abi::MmapRecord> mappings;
  for (const std::string_view line : split(text, '\n')) {
    if (auto mapping = parse_maps_line(line)) {
      mappings.push_back(std::move(*mapping));
    }
  }
  return mappings;
}

std::vector<MappingPages> read_mapping_pages(const HostPaths& paths, pid_t pid) {
  const std::string text = read_task_file(paths, pid, "smaps");
  std::vector<MappingPages> mappings;
  for (const std::string_view line : split(text, '\n')) {
    // A field's name starts with a capital, and an address never does.
    if (line.front() >= 'A' && line.front() <= 'Z') {
      if (!mappings.empty()) {
        read_smaps_field(line, mappings.back());
      }
    } else if (const auto mapping = parse_maps_line(line)) {
      mappings.push_back({.start = mapping->start, .end = mapping->start + mapping->length});
    }
  }
  return mappings;
}

std::vector<std::optional<std::uint32_t>> page_nodes(const HostPaths& paths, pid_t pid,
                                                     std::span<const std::uint64_t> addresses) {
  // With no nodes to move to, move_pages only reports. If it fails, it leaves these negative.
  std::vector<int> answers(addresses.size(), -1);
  if (!paths.is_copy()) {
    ::syscall(SYS_move_pages, pid, addresses.size(), addresses.data(), nullptr, answers.data(), 0);
  }

  std::vector<std::optional<std::uint32_t>> nodes(answers.size());
  std::ranges::transform(answers, nodes.begin(), [](int answer) {
    return answer < 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(answer));
  });
  return nodes;
}

}  // namespace memprof::host
