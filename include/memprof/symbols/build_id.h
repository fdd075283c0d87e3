#pragma once

#include <string>
#include <string_view>

#include "memprof/base/bytes.h"

// Build ids are lower-case hexadecimal text, and empty where there is none or it cannot be read.
namespace memprof::symbols {

// Of an ELF file. For an open one, pass /proc/self/fd/N; for the vdso, see own_vdso().
std::string read_build_id(const std::string& path);

// Of the running kernel, and of a loaded module named as in /proc/modules.
std::string kernel_build_id(const std::string& sysfs_root = "/sys");
std::string module_build_id(const std::string& module, const std::string& sysfs_root = "/sys");

// In a run of ELF notes, each padded to `alignment`.
std::string build_id_in_notes(Bytes notes, std::uint64_t alignment);

// perf.data has room for 20 bytes: it cuts a longer id, and old writers pad a shorter one with
// zeros. An empty id matches nothing.
bool same_build_id(std::string_view recorded, std::string_view actual);

}  // namespace memprof::symbols
