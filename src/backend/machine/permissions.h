#pragma once

#include "memprof/backend/machine.h"
#include "memprof/host/host_paths.h"

namespace memprof::backend {

// What the kernel's rules make of the settings and of this process's capabilities.
Permissions read_permissions(const host::HostPaths& paths);
MemoryLimits read_memory_limits(const host::HostPaths& paths);

}  // namespace memprof::backend
