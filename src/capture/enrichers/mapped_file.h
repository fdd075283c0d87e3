#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "memprof/abi/task_records.h"
#include "memprof/host/host_paths.h"

namespace memprof::capture {

// Where to look for the file of a mapping that process `pid` has, best first. Any may be another's.
std::array<std::string, 4> paths_to_mapped_file(const host::HostPaths& paths,
                                                const abi::MmapRecord& mapping, std::uint32_t pid);

// A file that replaces a deleted one often gets its inode number, but never its generation.
// True also where the generation is unknown.
bool has_mapped_generation(int fd, const abi::MmapRecord& mapping);

}  // namespace memprof::capture
