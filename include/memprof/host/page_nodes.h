#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/host/host_paths.h"

namespace memprof::host {

// The NUMA node that holds each address of a running process. Nothing for a page that is not
// resident, or if the kernel will not say. No page is moved or faulted in.
std::vector<std::optional<std::uint32_t>> page_nodes(const HostPaths& paths, pid_t pid,
                                                     std::span<const std::uint64_t> addresses);

}  // namespace memprof::host
