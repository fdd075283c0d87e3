#include "machine/permissions.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>
#include <vector>

#include "causes.h"
#include "memprof/base/text.h"
#include "memprof/host/system_files.h"

namespace memprof::backend {
namespace {

constexpr std::uint64_t kCapIpcLock = std::uint64_t{1} << 14;
constexpr std::uint64_t kCapSysAdmin = std::uint64_t{1} << 21;
constexpr std::uint64_t kCapPerfmon = std::uint64_t{1} << 38;

// The word at `index` after `label`, on the line of one of this process's files that starts so.
std::string own_value(const host::HostPaths& paths, std::string_view file, std::string_view label,
                      std::size_t index = 0) {
  std::string text = host::read_text(paths.proc() / "self" / file).value_or("");
  std::ranges::replace(text, '\t', ' ');
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(label)) {
      const std::vector<std::string_view> words = split(line.substr(label.size()), ' ');
      return index < words.size() ? std::string(words[index]) : "";
    }
  }
  return "";
}

bool is_root(const host::HostPaths& paths) {
  return parse_unsigned(own_value(paths, "status", "Uid:", 1)).value_or(::geteuid()) == 0;
}

// Only the first namespace maps every user id to itself.
bool in_user_namespace(const host::HostPaths& paths) {
  const std::string mapped_ids = own_value(paths, "uid_map", "", 2);
  return !mapped_ids.empty() && mapped_ids != "4294967295";
}

// Those that count for perf events, which belong to no namespace.
std::uint64_t capabilities(const host::HostPaths& paths) {
  if (in_user_namespace(paths)) {
    return 0;
  }
  return parse_hex(own_value(paths, "status", "CapEff:"))
      .value_or(is_root(paths) ? ~std::uint64_t{0} : 0);
}

std::optional<std::int64_t> paranoid_level(const host::HostPaths& paths) {
  return host::read_signed(paths.proc() / "sys/kernel/perf_event_paranoid");
}

abi::EventAttr harmless_event() {
  return {.type = abi::kTypeSoftware,
          .config = abi::kSoftwareDummy,
          .disabled = true,
          .exclude_kernel = true,
          .exclude_hv = true};
}

// Gives a positive errno, or zero.
int try_open(host::PerfSyscalls& kernel, const abi::EventAttr& attr, pid_t pid = 0, int cpu = -1) {
  return host::EventFd(kernel, attr, pid, cpu).error_number();
}

}  // namespace

Permissions read_permissions(const host::HostPaths& paths) {
  const std::uint64_t held = capabilities(paths);
  Permissions user{.paranoid = paranoid_level(paths),
                   .root = is_root(paths),
                   .perfmon = (held & (kCapPerfmon | kCapSysAdmin)) != 0,
                   .user_namespace = in_user_namespace(paths),
                   .seccomp = own_value(paths, "status", "Seccomp:") == "2"};
  const std::int64_t level = user.paranoid.value_or(-1);
  // Levels above 2 come from a distribution's patch, which does not know CAP_PERFMON.
  user.user_code = level <= kParanoidForUser || (held & kCapSysAdmin) != 0;
  user.kernel_code = user.user_code && (level <= kParanoidForKernel || user.perfmon);
  user.cpu_wide = user.user_code && (level <= kParanoidForCpuWide || user.perfmon);
  return user;
}

MemoryLimits read_memory_limits(const host::HostPaths& paths) {
  MemoryLimits limits{.perf_mlock_kib =
                          host::read_unsigned(paths.proc() / "sys/kernel/perf_event_mlock_kb")};
  if (paranoid_level(paths) != -1 && (capabilities(paths) & kCapIpcLock) == 0) {
    limits.memlock_bytes = parse_unsigned(own_value(paths, "limits", "Max locked memory"));
  }
  return limits;
}

void ask_kernel(host::PerfSyscalls& kernel, Machine& machine) {
  Permissions& user = machine.permissions;
  user.refusal_errno = try_open(kernel, harmless_event());
  user.user_code = user.refusal_errno == 0;
  if (!user.user_code) {
    user.kernel_code = false;
    user.cpu_wide = false;
    return;
  }
  machine.has_perf_events = true;
  abi::EventAttr with_kernel = harmless_event();
  with_kernel.exclude_kernel = false;
  user.kernel_code = try_open(kernel, with_kernel) == 0;
  const int cpu = static_cast<int>(machine.pmus.online_cpus().front());
  user.cpu_wide = try_open(kernel, harmless_event(), -1, cpu) == 0;

  const auto knows = [&](std::uint64_t sample_type, std::uint64_t read_format) {
    abi::EventAttr attr = harmless_event();
    attr.sample_type = sample_type;
    attr.read_format = read_format;
    return try_open(kernel, attr) != EINVAL;
  };
  machine.features = {.data_page_size = knows(abi::kSampleDataPageSize, 0),
                      .weight_struct = knows(abi::kSampleWeightStruct, 0),
                      .lost_count = knows(0, abi::kReadLost)};
}

}  // namespace memprof::backend
