#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/cpu_list.h"
#include "memprof/host/host_paths.h"

// The small text files of sysfs and procfs. Which ones exist depends on the kernel, the hardware
// and the user, so one that is missing, unreadable or malformed gives nothing and never throws.
namespace memprof::host {

inline constexpr std::size_t kMaxSystemFileBytes = 16 << 20;

// At most the first `max_bytes` of the file. When it gives nothing, errno says why.
std::optional<std::string> read_bytes(const std::filesystem::path& file, std::size_t max_bytes);
// The same, without the white space at either end.
std::optional<std::string> read_text(const std::filesystem::path& file,
                                     std::size_t max_bytes = kMaxSystemFileBytes);
// Decimal, or hexadecimal after 0x.
std::optional<std::uint64_t> read_unsigned(const std::filesystem::path& file);
std::optional<std::int64_t> read_signed(const std::filesystem::path& file);
std::optional<CpuList> read_cpu_list(const std::filesystem::path& file);

bool path_exists(const std::filesystem::path& path);

// The names in a folder, with numbers in their order: "imc_2" comes before "imc_10".
std::vector<std::string> folder_entries(const std::filesystem::path& folder);
// The numbers of those that are named like "node3", if `prefix` is "node".
std::vector<std::uint64_t> numbered_entries(std::string_view prefix,
                                            const std::filesystem::path& folder);

// Never empty: a copy that does not say has the CPUs of its cpuinfo, or else CPU 0.
CpuList online_cpus(const HostPaths& paths);

}  // namespace memprof::host
