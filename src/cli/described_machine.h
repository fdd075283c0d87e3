#pragma once

#include "memprof/backend/machine.h"
#include "memprof/cli/command.h"

namespace memprof::cli {

// For `doctor` and `list-events`: the running kernel's machine, or else MEMPROF_SYSROOT's.
backend::Machine machine_to_describe(const Context& context);

}  // namespace memprof::cli
