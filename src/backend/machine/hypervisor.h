#pragma once

#include <optional>
#include <string>

#include "memprof/host/cpu_identity.h"
#include "memprof/host/host_paths.h"

namespace memprof::backend {

// The value of Machine::hypervisor.
std::optional<std::string> find_hypervisor(const host::HostPaths& paths,
                                           const host::CpuIdentity& cpu);

}  // namespace memprof::backend
