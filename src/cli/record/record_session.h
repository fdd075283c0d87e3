#pragma once

#include "memprof/cli/command.h"
#include "record_options.h"

namespace memprof::cli {

// Records until the command ends, the targets exit or a stop signal comes. Gives the exit status.
// Whether it returns or throws, a command that it started has ended.
int run_recording(const RecordOptions& options, Context& context);

}  // namespace memprof::cli
