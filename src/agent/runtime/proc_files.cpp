#include "runtime/proc_files.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <string_view>

#include "fork.h"
#include "runtime/kernel_signals.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

namespace memprof::agent {
namespace {

// The longest line is a path of PATH_MAX bytes, each escaped as four.
using MapsText = std::array<char, 20 * 1024>;

struct MapsRequest {
  MappingVisitor visit;
  void* context;
  std::optional<std::uintptr_t> only_at;
  std::optional<std::uint64_t> cpu_time_ns;
};

// The argument of the PROCMAP_QUERY ioctl, which older headers lack.
struct MapQuery {
  static constexpr std::uint64_t kProtection = PROT_READ | PROT_WRITE | PROT_EXEC;
  static constexpr std::uint64_t kShared = 8;

  std::uint64_t size = sizeof(MapQuery);
  std::uint64_t options = 0;
  std::uint64_t address = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t flags = 0;
  std::uint64_t page_bytes = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint32_t name_bytes = 0;  // with its zero
  std::uint32_t build_id_bytes = 0;
  char* name = nullptr;
  char* build_id = nullptr;
};

std::string_view path_for(std::string_view name) {
  return name.empty() || name.starts_with("[anon:") ? "//anon" : name;
}

// False if the kernel does not answer such questions.
bool query(long fd, const MapsRequest& reading, MapsText& maps_text) {
  MapQuery found{
      .address = *reading.only_at, .name_bytes = sizeof maps_text, .name = maps_text.data()};
  const long result = system_call(SYS_ioctl, fd, _IOWR('f', 17, MapQuery), &found);
  if (result == 0) {
    reading.visit({.start = found.start,
                   .length = found.end - found.start,
                   .file_offset = found.file_offset,
                   .major = found.major,
                   .minor = found.minor,
                   .inode = found.inode,
                   .prot = static_cast<std::uint32_t>(found.flags & MapQuery::kProtection),
                   .flags = (found.flags & MapQuery::kShared) != 0 ? unsigned{MAP_SHARED}
                                                                   : unsigned{MAP_PRIVATE},
                   .path = path_for({found.name, std::max(found.name_bytes, 1U) - 1})},
                  reading.context);
  }
  return result == 0 || result == -ENOENT;
}

// Also skips the separator.
template <typename Number>
void take_number(std::string_view& line, Number& number, int base) {
  const char* const end = std::from_chars(line.begin(), line.end(), number, base).ptr;
  line.remove_prefix(std::min(static_cast<std::size_t>(end - line.begin()) + 1, line.size()));
}

// start-end perms offset major:minor inode path. False if no later line is wanted.
bool visit_line(std::string_view line, const MapsRequest& reading) {
  channel::MappingRecord mapping;
  std::uint64_t end = 0;
  take_number(line, mapping.start, 16);
  take_number(line, end, 16);
  if (line.size() < sizeof "rwxp" || end <= mapping.start || end <= reading.only_at) {
    return true;
  }
  if (reading.only_at && *reading.only_at < mapping.start) {
    return false;
  }
  mapping.length = end - mapping.start;
  mapping.prot = (line[0] == 'r' ? PROT_READ : 0U) | (line[1] == 'w' ? PROT_WRITE : 0U) |
                 (line[2] == 'x' ? PROT_EXEC : 0U);
  mapping.flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
  line.remove_prefix(sizeof "rwxp");
  take_number(line, mapping.file_offset, 16);
  take_number(line, mapping.major, 16);
  take_number(line, mapping.minor, 16);
  take_number(line, mapping.inode, 10);
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  mapping.path = path_for(line);
  reading.visit(mapping, reading.context);
  return !reading.only_at;
}

bool visit_lines(long fd, const MapsRequest& reading, MapsText& maps_text) {
  // Any more would take long enough to disturb the caches.
  constexpr long kMostBytesSearched = 48 * 1024;
  long bytes_read = 0;
  for (std::size_t kept = 0; !reading.only_at || bytes_read < kMostBytesSearched;) {
    const long count = system_call(SYS_read, fd, &maps_text[kept], maps_text.size() - kept);
    if (count <= 0) {
      return count == 0 && kept == 0;
    }
    bytes_read += count;
    char* line = maps_text.data();
    char* const end = line + kept + count;
    for (char* newline = nullptr; (newline = std::find(line, end, '\n')) != end;
         line = newline + 1) {
      *newline = '\0';
      if (!visit_line({line, newline}, reading)) {
        return true;
      }
    }
    kept = static_cast<std::size_t>(std::copy(line, end, maps_text.data()) - maps_text.data());
  }
  return false;
}

// /proc/self would be empty once the first thread has ended.
void read_maps(void* argument) {
  auto& reading = *static_cast<MapsRequest*>(argument);
  const std::uint64_t began = thread_cpu_time_ns();
  const long fd = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_CLOEXEC);
  if (failed(fd)) {
    return;
  }
  MapsText text;
  const bool is_whole =
      (reading.only_at && query(fd, reading, text)) || visit_lines(fd, reading, text);
  system_call(SYS_close, fd);
  if (is_whole) {
    reading.cpu_time_ns = thread_cpu_time_ns() - began;
  }
}

void read_status(void* argument) {
  MapsText buffer;
  const std::string_view text = read_small_file("/proc/self/status", buffer);
  const auto value_of = [&](std::string_view label) {
    std::string_view value = text;
    const std::size_t at = text.find(label);
    value.remove_prefix(at == std::string_view::npos ? text.size() : at + label.size());
    return value;
  };
  if (std::string_view blocked = value_of("\nSigBlk:\t"); !blocked.empty()) {
    FirstThread& thread = static_cast<std::optional<FirstThread>*>(argument)->emplace();
    thread.is_traced = !value_of("\nTracerPid:\t").starts_with('0');
    thread.has_ended = value_of("\nState:\t").starts_with('Z');
    take_number(blocked, thread.blocked_signals, 16);
  }
}

struct HelperJob {
  void (*function)(void*);
  void* argument;
  bool is_done = false;
};

// A signal that reaches this thread before it has blocked them is held for the one that made it.
int run_helper(void* argument) {
  auto& job = *static_cast<HelperJob*>(argument);
  change_mask(SIG_BLOCK, kAllSignals);
  if (!failed(system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE))) {
    job.function(job.argument);
    job.is_done = true;
  }
  return 0;
}

// The thread's stack is inside this frame, since the frames of the caller's signals go below it.
[[gnu::noinline]] bool run_on_helper_thread(HelperJob job) {
  constexpr int kWaitedThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                                CLONE_VFORK | CLONE_UNTRACED;
  alignas(16) std::array<char, 96 * 1024> stack;
  const int saved_errno = errno;
  clone_unseen(run_helper, stack.end(), kWaitedThread, &job);
  errno = saved_errno;
  return job.is_done;
}

bool starts_with_any(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return path.starts_with(prefix); });
}

bool is_plain_file(const char* path) {
  struct stat status{};
  struct statfs volume{};
  if (failed(system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0)) || !S_ISREG(status.st_mode)) {
    return false;
  }
  // The files of sysfs and its kin have no blocks.
  return status.st_blocks != 0 ||
         (!failed(system_call(SYS_statfs, path, &volume)) && volume.f_type != SYSFS_MAGIC &&
          volume.f_type != PROC_SUPER_MAGIC && volume.f_type != DEBUGFS_MAGIC &&
          volume.f_type != TRACEFS_MAGIC);
}

std::optional<std::uint64_t> read_unnoticed(MapsRequest reading) {
  constexpr std::uint64_t kThreadCostNs = 60'000;
  if (with_own_descriptors(read_maps, &reading) && reading.cpu_time_ns) {
    return *reading.cpu_time_ns + (may_have_other_threads() ? kThreadCostNs : 0);
  }
  return std::nullopt;
}

}  // namespace

std::string_view read_small_file(const char* path, std::span<char> room) {
  const long fd = system_call(SYS_openat, AT_FDCWD, path, O_CLOEXEC);
  if (failed(fd)) {
    return {};
  }
  const long length = system_call(SYS_read, fd, room.data(), room.size());
  system_call(SYS_close, fd);
  return {room.data(), static_cast<std::size_t>(std::max(length, 0L))};
}

// While a file is open, another thread of the program could get an unexpected descriptor, or close
// this one and reuse its number. So where there are others, a short-lived thread with a table of
// its own does the work.
bool with_own_descriptors(void (*function)(void*), void* argument) {
  if (!is_on_own_stack() || !may_call(SYS_close)) {
    return false;
  }
  if (!may_have_other_threads()) {
    function(argument);
    return true;
  }
  return may_call(SYS_clone) && may_call(SYS_exit) && may_call(SYS_rt_sigprocmask) &&
         run_on_helper_thread({function, argument});
}

std::optional<FirstThread> read_first_thread() {
  std::optional<FirstThread> thread;
  with_own_descriptors(read_status, &thread);
  return thread;
}

std::optional<std::uint64_t> visit_mappings(MappingVisitor visit, void* context) {
  return read_unnoticed({visit, context});
}

std::optional<std::uint64_t> visit_mapping_at(std::uintptr_t address, MappingVisitor visit,
                                              void* context) {
  return read_unnoticed({visit, context, address});
}

bool is_ordinary_memory(const channel::MappingRecord& mapping) {
  const std::string_view path(mapping.path.data(), mapping.path.size());
  if (starts_with_any(path, {"//anon", "[heap]", "[stack]", "[vdso]", "[vvar",
                             "[anon_shmem:", "/memfd:", "/SYSV", "/anon_hugepage", "/dev/zero"})) {
    return true;
  }
  const bool is_memory_volume = starts_with_any(path, {"/dev/shm/", "/dev/hugepages/"});
  if (!path.starts_with('/') ||
      (!is_memory_volume && starts_with_any(path, {"/dev/", "/sys/", "/proc/", "/dmabuf:", "/[",
                                                   "/secretmem", "/drm mm object", "/i915"}))) {
    return false;
  }
  // A device's node may be anywhere, but drivers map their registers shared.
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the parser ends a path with a zero
  return mapping.flags != MAP_SHARED || path.ends_with(" (deleted)") || is_plain_file(path.data());
}

}  // namespace memprof::agent
